"""The test rows' predictions, as the columns of an output table."""

from typing import Any

import numpy as np

from cuvee.evaluation.predictions import PredictionRows
from cuvee.model.output_columns import build_interval_columns, build_probability_columns, build_target_columns
from cuvee.model.saved_model import SavedModel
from cuvee.model.targets import predict_class_indices

_MAX_PROBABILITY_COLUMN_COUNT = 100


def build_test_prediction_columns(
    saved_model: SavedModel, rows: PredictionRows, labels: list[Any], positive_index: int | None
) -> dict[str, Any]:
    """Return row numbers, targets and predictions in the table's order, named as `cuvee predict` names them."""
    target_spec = saved_model.model.target_spec
    order = rows.row_numbers.argsort()
    y_true = rows.y_true[order]
    y_pred = rows.y_pred[order]
    if target_spec.is_classification:
        uncertainty_columns = {}
        if len(labels) <= _MAX_PROBABILITY_COLUMN_COUNT:
            uncertainty_columns = build_probability_columns(labels, y_pred)
        threshold = saved_model.prediction_config.threshold
        predicted_indices = predict_class_indices(y_pred, target_spec.is_multilabel, threshold, positive_index)
        class_values = np.arange(2) if target_spec.is_multilabel else np.array(labels)
        y_true = class_values[y_true.astype(np.int64).reshape(len(rows), -1)]
        y_pred = class_values[predicted_indices.astype(np.int64).reshape(len(rows), -1)]
    else:
        uncertainty_columns = build_interval_columns(target_spec.names, rows.intervals[order])
    return {
        "row": rows.row_numbers[order],
        **build_target_columns("truth", target_spec.names, y_true),
        **build_target_columns("prediction", target_spec.names, y_pred),
        **uncertainty_columns,
    }
