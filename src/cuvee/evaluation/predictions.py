"""The predictions of a model and of its baselines for test rows."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cuvee.data.schema.schema import Table
from cuvee.errors import CuveeError
from cuvee.evaluation.baselines import cross_validate_baselines
from cuvee.evaluation.metric_registry import build_baseline_loss, get_optimal_point_estimator
from cuvee.evaluation.naive_forecasts import TimeSeriesObservations
from cuvee.evaluation.test_data import TestData
from cuvee.features.row_hashing import hash_rows
from cuvee.model.baselines import concatenate_linear_predictions
from cuvee.model.prediction import get_ensemble, predict_baselines, predict_with_intervals
from cuvee.model.saved_model import SavedModel
from cuvee.model.targets import ClassificationTarget
from cuvee.utils.arrays import Float64Array, IndexArray

INTERVAL_COVERAGE = 0.9


@dataclass(frozen=True)
class PredictionRows:
    """Targets, predictions and weights, with one row of each array for each test row."""

    y_true: Any
    """The shape of `y_pred` or, for a single-label classifier, class indices of shape (rows,)."""
    y_pred: Float64Array
    """Shape (rows, targets) or, for probabilities, (rows, labels)."""
    constant_baseline: Float64Array
    linear_baselines: Float64Array
    """The shape of `y_pred`, with a last axis for the linear models."""
    intervals: Float64Array
    """Shape (rows, targets, 2), or (rows, 0, 2) if the model has no prediction intervals."""
    weights: Float64Array
    row_numbers: IndexArray
    """Each row's number in the user's table, from 1."""
    is_in_training: NDArray[np.bool_]
    row_hashes: NDArray[np.uint64]
    """Equal for duplicate rows."""

    def __len__(self) -> int:
        return len(self.y_true)

    def __getitem__(self, indices: Any) -> "PredictionRows":
        return PredictionRows(**{field.name: getattr(self, field.name)[indices] for field in fields(self)})


@dataclass(frozen=True)
class TestPredictions:
    """One model, its test rows and its predictions for them."""

    __test__ = False  # pytest would collect it by its name

    saved_model: SavedModel
    table: Table
    labels: list[Any]
    """The model's classes, then any that occur only in the test rows."""
    rows: PredictionRows
    training_observations: TimeSeriesObservations | None = None
    """The rows that a forecast was trained on, if they are available."""


def check_target_count(row_count: int, target_count: int) -> None:
    """Check that there is at least one row, and one target for each."""
    if target_count != row_count or not row_count:
        raise CuveeError(
            f"There are {row_count} rows and {target_count} targets to score. Give one target for each row."
        )


def predict_test_set(saved_model: SavedModel, data: TestData, n_jobs: int | None = -1) -> TestPredictions:
    """Predict `data` with the model and with its baselines."""
    model = saved_model.model
    table = model.schema.coerce_table(data.table)
    y_true, labels = model.target_spec.parse_y_true(data.y)
    check_target_count(len(table), len(y_true))
    y_pred, intervals = predict_with_intervals(model, table, INTERVAL_COVERAGE, n_jobs)
    if data.probabilities is not None:
        y_pred = data.probabilities

    point_estimator = get_optimal_point_estimator(saved_model)
    baselines = predict_baselines(model, table, point_estimator)
    if baselines is None:
        loss = build_baseline_loss(saved_model)
        baselines = cross_validate_baselines(model.target_spec, table, y_true, len(labels), point_estimator, loss)
    constant_baseline, linear_baselines = baselines
    if y_true.ndim == 1:
        y_pred = pad_probabilities(y_pred, len(labels))
        constant_baseline = pad_probabilities(constant_baseline, len(labels))
        linear_baselines = pad_probabilities(linear_baselines, len(labels))

    row_numbers = data.row_numbers.astype(np.int64)
    is_in_training, row_hashes = _identify_duplicates(saved_model, table, row_numbers)
    rows = PredictionRows(
        y_true=y_true,
        y_pred=y_pred,
        constant_baseline=np.broadcast_to(constant_baseline, y_pred.shape),
        linear_baselines=linear_baselines,
        intervals=intervals,
        weights=np.ones(len(table)) if data.weights is None else data.weights,
        row_numbers=row_numbers,
        is_in_training=is_in_training,
        row_hashes=row_hashes,
    )
    return TestPredictions(saved_model, table, labels, rows, data.training_observations)


def pad_probabilities(probabilities: Float64Array, class_count: int) -> Float64Array:
    """Pad axis 1 to `class_count` with zeros, the probabilities of classes that were not in training."""
    pad_widths = np.zeros((probabilities.ndim, 2), np.int64)
    pad_widths[1, 1] = class_count - probabilities.shape[1]
    return np.pad(probabilities, pad_widths) if pad_widths.any() else probabilities


def _identify_duplicates(
    saved_model: SavedModel, table: Table, row_numbers: IndexArray
) -> tuple[NDArray[np.bool_], NDArray[np.uint64]]:
    """Return a mask of the rows that were in training, and hashes that are equal only for duplicate rows."""
    fingerprints = saved_model.training_metadata.fingerprints
    if fingerprints is None:
        return np.zeros(len(table), bool), hash_rows(table.columns.values(), len(table))
    hashes = fingerprints.compute_row_hashes(table)
    is_in_training = fingerprints.match_training_rows(hashes)
    if fingerprints.is_low_cardinality:  # independent rows are often equal, so none counts as a duplicate
        return is_in_training, row_numbers.astype(np.uint64)
    if get_ensemble(saved_model.model) is None:  # an MLP's fingerprints may cover only some columns
        return is_in_training, hash_rows(table.columns.values(), len(table))
    return is_in_training, hashes


def concatenate_test_sets(test_sets: list[TestPredictions]) -> tuple[PredictionRows, list[Any]]:
    """Return the rows of all `test_sets` and their common labels, which are sorted or in their ordinal order."""
    target_spec = test_sets[-1].saved_model.model.target_spec
    labels = test_sets[-1].labels
    parts = [test_set.rows for test_set in test_sets]
    if isinstance(target_spec, ClassificationTarget) and not target_spec.is_multilabel:
        ordinal_labels = [labels[index] for index in target_spec.ordinal_indices or []]
        unordered_labels = {label for test_set in test_sets for label in test_set.labels} - set(ordinal_labels)
        labels = ordinal_labels + sorted(unordered_labels, key=lambda label: (isinstance(label, str), label))
        parts = [_reindex_classes(test_set, labels) for test_set in test_sets]
    concatenated: dict[str, Any] = {}
    for field in fields(PredictionRows):
        arrays = [getattr(part, field.name) for part in parts]
        if field.name == "linear_baselines":
            concatenated[field.name] = concatenate_linear_predictions(arrays)
        else:
            concatenated[field.name] = np.concatenate(arrays)
    return PredictionRows(**concatenated), labels


def _reindex_classes(test_set: TestPredictions, labels: list[Any]) -> PredictionRows:
    """Return the rows of `test_set` with classes indexed by `labels`, a superset of `test_set.labels`."""
    indices_by_label = {label: index for index, label in enumerate(labels)}
    new_indices = np.array([indices_by_label[label] for label in test_set.labels])
    if np.array_equal(new_indices, np.arange(len(labels))):
        return test_set.rows
    changes: dict[str, Any] = {}
    for name in ("y_pred", "constant_baseline", "linear_baselines"):
        probabilities = getattr(test_set.rows, name)
        changes[name] = np.zeros((len(probabilities), len(labels), *probabilities.shape[2:]))
        changes[name][:, new_indices] = probabilities
    return replace(test_set.rows, y_true=new_indices[test_set.rows.y_true], **changes)
