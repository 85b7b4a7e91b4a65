"""grid.py TRAIN.csv TEST.csv TARGET: the test error of scikit-learn's grid search over a Gaussian kernel ridge."""
import csv
import json
import sys
import time

import numpy as np
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.impute import SimpleImputer
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def read(path, target):
    with open(path) as file:
        delimiter = ";" if ";" in file.readline() else ","
        file.seek(0)
        names, *rows = csv.reader(file, delimiter=delimiter)
    cells = np.array([[c if c[:1].isupper() or c[:1] == "<" else float(c or "nan") for c in row] for row in rows], dtype=object)
    return np.delete(cells, names.index(target), axis=1), cells[:, names.index(target)].astype(float)


(x, y), (test_x, test_y) = read(sys.argv[1], sys.argv[3]), read(sys.argv[2], sys.argv[3])
text = np.array([isinstance(cell, str) for cell in x[0]])
coding = ColumnTransformer([("numbers", make_pipeline(SimpleImputer(), StandardScaler()), ~text),
                            ("text", OneHotEncoder(handle_unknown="ignore", sparse_output=False), text)])
large = len(x) > 5000
grid = {"regressor__gamma": [0.03, 0.1, 0.3], "regressor__alpha": [0.03, 0.1, 0.3]} if large else \
    {"regressor__gamma": [0.01, 0.03, 0.1, 0.3, 1], "regressor__alpha": [0.01, 0.03, 0.1, 0.3, 1, 3]}
search = GridSearchCV(TransformedTargetRegressor(KernelRidge(kernel="rbf"), transformer=StandardScaler()), grid, scoring="neg_mean_squared_error",
                      cv=ShuffleSplit(1, test_size=0.2, random_state=0) if large else KFold(5, shuffle=True, random_state=0))
started = time.perf_counter()
predicted = search.fit(coding.fit_transform(x), y).predict(coding.transform(test_x))
print(json.dumps({"seconds": time.perf_counter() - started, "rmse": float(np.sqrt(np.mean((predicted - test_y) ** 2))), **search.best_params_}))
