"""SciPy's classes and invariant distribution of a corpus's chain on word pairs, with equal weights.

Usage: chain.py CORPUS LIMIT. Prints JSON. Building the matrix is not timed. Each solver stops after LIMIT seconds,
and if neither has "finished" by then, "seconds" is a lower bound.
"""
import json
import sys
import time

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import LinearOperator, eigs

TOLERANCE = 1e-9


def transition_matrix(path):
    """Id 0 pads the start of each line, and the end of a line leads back to the state (0, 0)."""
    ids, tokens = {b"<s>": 0}, [0, 0]
    with open(path, "rb") as lines:
        for line in lines:
            tokens += [ids.setdefault(word, len(ids)) for word in line.split()] + [0, 0]
    tokens = np.array(tokens)
    pairs = tokens[1:] << 32 | tokens[:-1]
    pairs, walk = np.unique(pairs[(tokens[1:] != 0) | (tokens[:-1] == 0)], return_inverse=True)
    matrix = csr_matrix((np.ones(len(walk) - 1), (walk[:-1], walk[1:])))
    degrees = np.diff(matrix.indptr)
    matrix.data = np.repeat(1 / degrees, degrees)
    return matrix


def power(matrix, limit):
    """Checks the residual at every tenth step only, which is faster."""
    x, steps = np.full(matrix.shape[0], 1 / matrix.shape[0]), 0
    end = time.perf_counter() + limit
    while True:
        x, before, steps = matrix @ x, x, steps + 1
        if steps % 10 == 0:
            residual = np.abs(x - before).sum()
            if residual < TOLERANCE or time.perf_counter() > end:
                return x, steps, residual


def arnoldi(matrix, limit):
    """Returns its seconds, or None once it has taken more than the limit."""
    start = time.perf_counter()

    def product(x):
        if time.perf_counter() - start > limit:
            raise TimeoutError
        return matrix @ x

    try:
        eigs(LinearOperator(matrix.shape, product, dtype=float), k=1, tol=TOLERANCE, v0=np.ones(matrix.shape[0]))
    except TimeoutError:
        return None
    return time.perf_counter() - start


def main():
    matrix = transition_matrix(sys.argv[1])
    start = time.perf_counter()
    classes, _ = connected_components(matrix, connection="strong")
    classified = time.perf_counter()
    pi, steps, residual = power(matrix.T, float(sys.argv[2]))
    power_seconds = time.perf_counter() - classified
    eigs_seconds = arnoldi(matrix.T, power_seconds)
    json.dump({
        "states": matrix.shape[0], "transitions": matrix.nnz, "classes": int(classes), "largest": pi.max(), "steps": steps,
        "classes_seconds": classified - start, "power_seconds": power_seconds, "eigs_seconds": eigs_seconds,
        "residual": residual, "finished": bool(eigs_seconds or residual < TOLERANCE),
        "seconds": classified - start + (eigs_seconds or power_seconds),
    }, sys.stdout)


main()
