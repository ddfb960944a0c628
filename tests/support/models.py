"""Building seeded estimators, and observing what they predict and report."""

import warnings

import numpy as np
import pytest

import cuvee


def make_regressor(random_state=0, **parameters):
    return cuvee.CuveeRegressor(random_state=random_state, **parameters)


def make_classifier(random_state=0, **parameters):
    return cuvee.CuveeClassifier(random_state=random_state, **parameters)


def capture_messages(call):
    """Return the result of `call` and the text of its warnings, or None and the message of its CuveeError."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            result = call()
        except cuvee.CuveeError as error:
            return None, str(error)
    return result, " ".join(str(warning.message) for warning in caught)


def predict_with_onnx(path, table):
    """Return ONNX Runtime's values or probabilities for a polars dataframe."""
    session = pytest.importorskip("onnxruntime").InferenceSession(path)
    inputs = {}
    for graph_input in session.get_inputs():
        if graph_input.name == "X":  # a model that uses no column takes one matrix, for its row count
            inputs["X"] = np.zeros(table.shape)
            continue
        column = table[graph_input.name]
        values = column.to_numpy()
        if column.dtype.is_temporal():
            values = values.astype("M8[s]").astype(float)
        inputs[graph_input.name] = values.astype(object if "string" in graph_input.type else float)
    return session.run(None, inputs)[-1]
