"""Inspection of a model on test rows: permutation importance, top terms and the rows with the highest loss."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import rankdata

from cuvee.data.column import Column, NumericColumn, SparseColumn, StringColumn
from cuvee.evaluation.ensemble_inspection import find_top_terms_by_column, predict_with_permuted_engineered_features
from cuvee.evaluation.formatting import truncate_label
from cuvee.evaluation.predictions import TestPredictions, pad_probabilities
from cuvee.evaluation.scoring import Metric
from cuvee.model.prediction import get_ensemble, to_target_units
from cuvee.utils.arrays import Float64Array, IndexArray

# A table with more than `_MAX_COLUMN_COUNT` columns is screened, and only the top columns are permuted.
_MAX_COLUMN_COUNT = 300
_SCREENED_COLUMN_COUNT = 20
_SCREENING_ROW_COUNT = 200

_VALUE_BUDGET = 3e6  # table values predicted over all permuted columns
_MIN_ROW_COUNT = 100
_MAX_ROW_COUNT = 12_000
_MAX_REPEAT_COUNT = 10
_MAX_REPEATED_ROW_COUNT = 3000  # beyond this, more permutations of the same rows add little precision

_ENGINEERED_FEATURE_ROW_COUNT = 2000
_MIN_ENGINEERED_FEATURE_IMPORTANCE = 0.01  # relative increase in the loss

_TERM_COUNT = 10
_MAX_OUTPUT_COUNT = 12
_MAX_TEXT_LENGTH = 120


def compute_permutation_importances(test_sets: list[TestPredictions], loss_metric: Metric) -> list[dict[str, Any]]:
    """Return the increase in `loss_metric` when each column is permuted, in decreasing order."""
    all_names = list(dict.fromkeys(name for test_set in test_sets for name in test_set.table.columns))
    if not all_names:
        return []
    names = all_names if len(all_names) <= _MAX_COLUMN_COUNT else _screen_columns(test_sets)
    total_row_count = int(np.clip(_VALUE_BUDGET / (len(names) * len(all_names)), _MIN_ROW_COUNT, _MAX_ROW_COUNT))
    max_row_count = total_row_count // len(test_sets) + 1

    rng = np.random.default_rng(0)
    reference_sums = np.zeros(2)
    permuted_sums = {name: np.zeros(2) for name in names}
    for test_set in test_sets:
        row_indices = _sample_rows(test_set, max_row_count, rng)
        table = test_set.table[row_indices]
        model = test_set.saved_model.model
        unpermuted_sums = _compute_loss_sums(test_set, row_indices, model.predict(table), loss_metric)
        reference_sums += unpermuted_sums
        for name in names:
            if name in table.columns:
                permuted_table = table.with_column(name, table.columns[name][rng.permutation(len(row_indices))])
                y_pred = model.predict(permuted_table)
                permuted_sums[name] += _compute_loss_sums(test_set, row_indices, y_pred, loss_metric)
            else:
                permuted_sums[name] += unpermuted_sums
    losses = {name: float(loss_metric.score_from_sums(sums)) for name, sums in permuted_sums.items()}
    return _rank_loss_increases(losses, float(loss_metric.score_from_sums(reference_sums)))


def compute_engineered_feature_importances(test_set: TestPredictions, loss_metric: Metric) -> list[dict[str, Any]]:
    """Return the permutation importances of the engineered features, in decreasing order, omitting negligible ones."""
    model = test_set.saved_model.model
    if (ensemble := get_ensemble(model)) is None:
        return []
    rng = np.random.default_rng(0)
    row_indices = _sample_rows(test_set, _ENGINEERED_FEATURE_ROW_COUNT, rng)
    permutation = rng.permutation(len(row_indices))
    predictions = predict_with_permuted_engineered_features(ensemble, test_set.table[row_indices], permutation)
    losses = {}
    for name, y_pred in predictions.items():
        sums = _compute_loss_sums(test_set, row_indices, to_target_units(model, y_pred), loss_metric)
        losses[name] = float(loss_metric.score_from_sums(sums))
    entries = _rank_loss_increases(losses, reference_loss=losses.get("", 0))
    return [entry for entry in entries if entry["relative_rise"] > _MIN_ENGINEERED_FEATURE_IMPORTANCE]


def _sample_rows(test_set: TestPredictions, max_row_count: int, rng: np.random.Generator) -> IndexArray:
    """Sample rows with a nonzero weight. A small test set is repeated, so that each row gets several permutations."""
    indices = rng.permutation(np.flatnonzero(test_set.rows.weights))
    row_count = min(max_row_count, _MAX_REPEAT_COUNT * len(indices), max(len(indices), _MAX_REPEATED_ROW_COUNT))
    return np.resize(indices, row_count)


def _compute_loss_sums(
    test_set: TestPredictions, row_indices: IndexArray, y_pred: Float64Array, loss_metric: Metric
) -> Float64Array:
    """Return the weighted loss sum and the weight sum of `y_pred`, the predictions for the rows `row_indices`."""
    rows = test_set.rows
    padded_y_pred = pad_probabilities(y_pred, rows.y_pred.shape[1])
    return loss_metric.compute_sums(rows.y_true[row_indices], padded_y_pred, rows.weights[row_indices])


def _rank_loss_increases(losses: dict[str, float], reference_loss: float) -> list[dict[str, Any]]:
    """Return an importance entry of metrics.json for each of `losses`, highest first."""
    entries = []
    for name in sorted(losses, key=lambda name: -losses[name]):
        increase = losses[name] - reference_loss
        entries.append({"column": name, "rise": increase, "relative_rise": increase / (reference_loss or 1)})
    return entries


def _screen_columns(test_sets: list[TestPredictions]) -> list[str]:
    """Return the columns with the largest contributions or, for an MLP, whose ranks covary most with its output."""
    total_scores: Counter[str] = Counter()
    for test_set in test_sets:
        table = test_set.table[:_SCREENING_ROW_COUNT]
        if (ensemble := get_ensemble(test_set.saved_model.model)) is not None:
            scores = np.abs(ensemble.compute_contributions(table)[0]).mean(axis=(0, 2))
        else:
            y_pred = test_set.rows.y_pred[:_SCREENING_ROW_COUNT]
            values = [column.values for column in table.columns.values() if isinstance(column, NumericColumn)]
            ranks = rankdata(values, axis=1)
            scores = np.abs((ranks - ranks.mean()) @ (y_pred - y_pred.mean(axis=0))).sum(axis=1)
        total_scores.update(dict(zip(table.columns, scores.tolist(), strict=True)))
    return [name for name, _ in total_scores.most_common(_SCREENED_COLUMN_COUNT)]


def find_top_terms(test_set: TestPredictions) -> list[dict[str, Any]]:
    """Return, for each text column and each of the first outputs, the terms that raise and lower the output most."""
    model = test_set.saved_model.model
    if (ensemble := get_ensemble(model)) is None:
        return []
    positive_index = test_set.saved_model.prediction_config.effective_positive_index
    output_labels = model.target_spec.get_output_labels(positive_index)
    is_reversed = model.target_spec.is_binary and positive_index == 0  # a binary model's one output is for class 1
    entries = []
    for name, terms_by_output in find_top_terms_by_column(ensemble, _TERM_COUNT).items():
        for output_index, (raising, lowering) in list(terms_by_output.items())[:_MAX_OUTPUT_COUNT]:
            if is_reversed:
                raising, lowering = lowering, raising
            entries.append({"column": name, "output": output_labels[output_index], "up": raising, "down": lowering})
    return entries


def find_highest_loss_rows(
    test_sets: list[TestPredictions], loss_metric: Metric, column_names: list[str], row_count: int = 8
) -> list[dict[str, Any]]:
    """Return the `row_count` rows with the highest loss, each with its target, prediction and `column_names`."""
    candidates = []
    for test_set in test_sets:
        losses = loss_metric.compute_row_values(test_set.rows.y_true, test_set.rows.y_pred)
        for index in np.argsort(-losses)[:row_count].tolist():
            entry = _describe_row(test_set, index, column_names)
            sort_key = (-float(losses[index]), entry["row"])
            candidates.append((sort_key, entry))
    candidates.sort(key=lambda candidate: candidate[0])
    return [entry for _, entry in candidates[:row_count]]


def _describe_row(test_set: TestPredictions, index: int, column_names: list[str]) -> dict[str, Any]:
    """Return the entry of row `index` in `worst_rows` of metrics.json."""
    rows = test_set.rows
    y_true = rows.y_true[index]
    y_pred = rows.y_pred[index]
    entry: dict[str, Any] = {"row": int(rows.row_numbers[index])}
    if rows.y_true.ndim == 1:
        entry["true"] = test_set.labels[y_true]
        entry["predicted"] = test_set.labels[y_pred.argmax()]
        entry["chance_of_true"] = float(y_pred[y_true])
    else:
        entry["true"] = y_true.tolist()
        entry["predicted"] = y_pred.tolist()
    columns = test_set.table.columns
    entry["cells"] = {name: _get_display_value(columns[name], index) for name in column_names if name in columns}
    return entry


def _get_display_value(column: Column, index: int) -> Any:
    """Return `column[index]` as a string or a float, or None if it is a missing number or the column is sparse."""
    if isinstance(column, StringColumn):
        text = column.categories[column.codes[index]]
        return text if len(text) <= _MAX_TEXT_LENGTH else truncate_label(text, _MAX_TEXT_LENGTH)
    if isinstance(column, SparseColumn):
        return None
    value = float(column.values[index])
    if np.isnan(value):
        return None
    return str(np.datetime64(int(value), "s")).removesuffix("T00:00:00") if column.is_date else value
