"""The bundled Wine Quality data."""

import hashlib
from importlib import resources

import numpy as np

from cuvee.datasets import load_wine_quality

WHITE_WINE_SHA256 = "76c3f809815c17c07212622f776311faeb31e87610d52c26d87d6e361b169836"


def test_white_wine_file_is_the_original():
    contents = (resources.files("cuvee.datasets") / "winequality-white.csv").read_bytes()
    assert hashlib.sha256(contents).hexdigest() == WHITE_WINE_SHA256
    assert np.bincount(load_wine_quality().target)[3:].tolist() == [20, 163, 1457, 2198, 880, 175, 5]


def test_red_wine_loads_as_a_dataframe():
    X, y = load_wine_quality("red", return_X_y=True, as_frame=True)
    assert X.shape == (1599, 11)
    assert X.columns[-1] == "alcohol"
    assert y.name == "quality"
    assert X.row(0) == (7.4, 0.7, 0, 1.9, 0.076, 11, 34, 0.9978, 3.51, 0.56, 9.4)
