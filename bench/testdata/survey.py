"""The survey's Python peers: survey.py JOB FILE... prints the best seconds of a job, with its reading but not its imports."""
import gzip
import json
import os
import pickle
import sys
import time

import numpy as np

job, *paths = sys.argv[1:]
if job.startswith("vectors"):
    from gensim.models import KeyedVectors, Word2Vec
else:
    from scipy.sparse import hstack
    from sklearn.datasets import load_svmlight_file
    from sklearn.kernel_approximation import Nystroem
    from sklearn.kernel_ridge import KernelRidge
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler


def table(path, kind=float):
    """The target is the first column."""
    source = gzip.open(path, "rt") if path.endswith(".gzip") else path
    cells = np.loadtxt(source, delimiter=",", skiprows=1, ndmin=2, dtype=kind, encoding="utf-8")
    return cells[:, 1:], cells[:, 0]


def scaled(path, *steps):
    return make_pipeline(StandardScaler(), *steps).fit(*table(path))


def exact(path, gamma):
    return scaled(path, KernelRidge(kernel="rbf", gamma=float(gamma), alpha=1))


def categories(path):
    x, y = table(path, object)
    x = hstack([StandardScaler().fit_transform(x[:, :-3].astype(float)), OneHotEncoder().fit_transform(x[:, -3:])])
    Ridge(alpha=1).fit(x.tocsr(), y.astype(float))


def save(path, gamma, model):
    with open(model, "wb") as file:
        pickle.dump(exact(path, gamma), file)


def predict(model, path):
    with open(model, "rb") as file:
        fitted, x = pickle.load(file), table(path)[0]
    np.savetxt(os.devnull, np.concatenate([fitted.predict(x[i:i + 10_000]) for i in range(0, len(x), 10_000)]))


def train(path, method):
    Word2Vec(corpus_file=path, sg=int(method == "skipgram"), sample=1e-3, epochs=1, workers=len(os.sched_getaffinity(0)))


def vectors(path):
    return KeyedVectors.load_word2vec_format(path, binary=path.endswith(".bin"))


JOBS = {
    "exact": exact, "categories": categories, "save": save, "predict": predict,
    "linear": lambda path: scaled(path, Ridge(alpha=1)),
    "nystroem": lambda path, gamma: scaled(path, Nystroem(gamma=float(gamma), n_components=500), Ridge(alpha=1)),
    "sparse-ridge": lambda path: Ridge(alpha=1).fit(*load_svmlight_file(path)),
    "logistic": lambda path: LogisticRegression(C=1, max_iter=1000).fit(*load_svmlight_file(path)),
    "vectors-train": train,
    "vectors-similar": lambda path, word: vectors(path).most_similar(word),
    "vectors-analogy": lambda path, a, b, c: vectors(path).most_similar([b, c], [a]),
    "vectors-eval": lambda path, questions: vectors(path).evaluate_word_analogies(questions),
}

runs = []
while len(runs) < 3 and sum(runs) < 1:
    start = time.perf_counter()
    JOBS[job](*paths)
    runs.append(time.perf_counter() - start)
print(json.dumps({"seconds": min(runs)}))
