"""Saving a model in the current directory, and observing what it stores and predicts."""

import pickle
from pathlib import Path

import pandas as pd

import cuvee
from tests.support.commands import save_for_commands


def score_on_test_split(model, table, y, dataframe_type=pd.DataFrame):
    """Fit on the first three quarters of the rows, save and reload the model, and score it on the last quarter."""
    X = dataframe_type(table)
    train_count = 3 * len(y) // 4
    model.fit(X[:train_count], y[:train_count])
    save_for_commands(model)
    return cuvee.load("m").score(X[train_count:], y[train_count:])


def serialize_in_every_format(model):
    """Return the bytes of the model file, the pickle and the ONNX graph."""
    save_for_commands(model)
    model.to_onnx("m.onnx")
    return [Path("m/model.cuvee").read_bytes(), pickle.dumps(model), Path("m.onnx").read_bytes()]


def serialize_model(model):
    """Return the bytes of the model file, the pickle and the ONNX graph, concatenated."""
    return b"".join(serialize_in_every_format(model))


def collect_predictions(model, X):
    """Return the result of each prediction method that `model` has, as nested lists."""
    method_names = [name for name in ("predict", "predict_proba", "predict_interval") if hasattr(model, name)]
    return [getattr(model, name)(X).tolist() for name in method_names]
