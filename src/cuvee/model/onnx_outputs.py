"""The outputs of an ONNX graph for each task. Importing this module requires the optional package onnx."""

from typing import Any

from onnx import helper

from cuvee.utils.arrays import Float64Array
from cuvee.utils.onnx_builder import DOUBLE, INT64, STRING, OnnxTensor


def add_regression_outputs(predictions: OnnxTensor, lower_limit: Float64Array) -> None:
    """Add `prediction`, of shape (rows,) for one target and otherwise (rows, targets)."""
    clipped = predictions.apply("Max", lower_limit)
    if len(lower_limit) == 1:
        predictions.graph.add_output("prediction", clipped.select_columns(0), DOUBLE)
    else:
        predictions.graph.add_output("prediction", clipped, DOUBLE, len(lower_limit))


def add_multilabel_outputs(probabilities: OnnxTensor, label_count: int, threshold: float | None) -> None:
    """Add `prediction`, a 0 or 1 for each label, and `probabilities`."""
    if threshold is None:
        is_predicted = probabilities.apply("Greater", 0.5)
    else:
        is_predicted = probabilities.apply("GreaterOrEqual", threshold)
    probabilities.graph.add_output("prediction", is_predicted.cast(INT64), INT64, label_count)
    probabilities.graph.add_output("probabilities", probabilities, DOUBLE, label_count)


def add_class_outputs(probabilities: OnnxTensor, labels: Any, threshold: float | None, positive_index: int) -> None:
    """Add `prediction`, one of `labels` for each row, and `probabilities`."""
    if threshold is None:
        class_indices = probabilities.apply("ArgMax", axis=1, keepdims=0)
    else:
        is_positive = probabilities.select_columns(positive_index).apply("GreaterOrEqual", threshold)
        class_indices = is_positive.apply("Where", positive_index, 1 - positive_index)
    is_text = labels.dtype.kind not in "biuf"
    element_type = STRING if is_text else helper.np_dtype_to_tensor_dtype(labels.dtype)
    predictions = class_indices.gather_from(labels.astype(str) if is_text else labels)
    probabilities.graph.add_output("prediction", predictions, element_type)
    probabilities.graph.add_output("probabilities", probabilities, DOUBLE, len(labels))
