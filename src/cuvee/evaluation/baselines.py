"""Baselines for an MLP, which stores none. They are cross-validated on the test rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from cuvee.data.schema.schema import Table
from cuvee.engine.workspace import Loss
from cuvee.features.encoder_fitting import EncoderConfig, fit_encoder
from cuvee.model.baselines import PointEstimator, concatenate_linear_predictions
from cuvee.model.targets import TargetSpec
from cuvee.training.baselines import fit_baselines
from cuvee.training.targets import encode_classification_targets, encode_regression_targets
from cuvee.utils.arrays import Float64Array

_FOLD_COUNT = 5
_MAX_TRAINING_ROW_COUNT = 5000  # per fold


def cross_validate_baselines(
    target_spec: TargetSpec,
    table: Table,
    y_true: Any,
    label_count: int,
    point_estimator: PointEstimator | None,
    loss: Loss,
) -> tuple[Float64Array, Float64Array]:
    """Return out-of-fold constant and linear predictions for `table`, like those of `Ensemble.predict_baselines`."""
    row_count = len(table)
    if target_spec.is_classification:
        # Appending every class index gives each class an output, whether or not `y_true` contains it.
        padded_y_true = np.r_[y_true, :label_count] if y_true.ndim == 1 else y_true
        targets = encode_classification_targets(padded_y_true, target_spec.names, False)
    else:
        targets = encode_regression_targets(y_true, target_spec.names, loss)
    target_values = targets.values[:row_count]
    fold_ids = np.random.default_rng(0).permutation(row_count) % _FOLD_COUNT
    config = EncoderConfig(max_bin_count=2)
    data = fit_encoder(table, np.zeros((1, row_count)), np.ones(row_count), fold_ids, config)[1]

    constant_predictions = []
    linear_predictions = []
    for fold_id in np.unique(fold_ids):
        test_indices = np.flatnonzero(fold_ids == fold_id)
        train_indices = np.flatnonzero(fold_ids != fold_id) if row_count > 1 else test_indices
        train_indices = train_indices[:: len(train_indices) // _MAX_TRAINING_ROW_COUNT + 1]
        train_values = target_values[train_indices]
        train_data = replace(data.take(train_indices), targets=train_values)
        baselines = fit_baselines(train_data, 0, replace(targets, values=train_values))
        constant = baselines.predict_constant(targets.target_spec, point_estimator)
        constant_predictions.append(constant.repeat(len(test_indices), axis=0))
        linear = baselines.predict_linear(data.take(test_indices), targets.target_spec, point_estimator)
        linear_predictions.append(linear)

    table_order = np.argsort(np.argsort(fold_ids, kind="stable"))
    return (
        np.concatenate(constant_predictions)[table_order],
        concatenate_linear_predictions(linear_predictions)[table_order],
    )
