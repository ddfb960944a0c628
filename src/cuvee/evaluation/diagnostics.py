"""Checks for what inflates test scores: duplicate rows, target leakage and repeated identifiers."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from cuvee.data.column import Column, StringColumn
from cuvee.evaluation.ensemble_inspection import compute_unseen_category_mask, project_text_column
from cuvee.evaluation.predictions import PredictionRows, TestPredictions
from cuvee.evaluation.scoring import Metric
from cuvee.model.prediction import get_ensemble
from cuvee.utils.arrays import IndexArray

_FINGERPRINT_HASH_COUNT = 2**32
_COLLISION_DEVIATION_COUNT = 4  # standard deviations above the expected number of hash collisions
# With this overlap, the test rows are reported as training rows. An estimate from a sample gets a lower threshold.
_MIN_EXACT_OVERLAP = 0.9
_MIN_ESTIMATED_OVERLAP = 0.8

_MAX_LEAKAGE_ERROR_RATIO = 0.02  # of a constant prediction's error
_MIN_ROW_COUNT = 20
_MAX_ROW_COUNT = 20_000
_MAX_TARGET_COUNT = 20
_MAX_DISCRETE_RANK = 50  # a numeric column with more distinct values is treated as continuous

_MAX_UNSEEN_FRACTION = 0.9


def compute_duplicate_statistics(
    rows: PredictionRows, test_sets: list[TestPredictions], headline_metric: Metric
) -> dict[str, Any]:
    """Count the test rows that duplicate a test row or a training row, and score the rows not in training."""
    fingerprints = test_sets[0].saved_model.training_metadata.fingerprints
    overlap = None
    is_exact = False
    is_training_data = False
    score_without_overlap = None
    if fingerprints is not None:
        match_count = int(rows.is_in_training.sum())
        collision_count = len(rows) * len(fingerprints.hashes) / _FINGERPRINT_HASH_COUNT
        if match_count <= collision_count + _COLLISION_DEVIATION_COUNT * collision_count**0.5:
            match_count = 0
        overlap = min(match_count / len(rows) / fingerprints.sample_fraction, 1.0)
        is_exact = fingerprints.sample_fraction == 1
        is_training_data = overlap >= (_MIN_EXACT_OVERLAP if is_exact else _MIN_ESTIMATED_OVERLAP)
        if match_count and is_exact:
            score_without_overlap = _score_rows(rows[~rows.is_in_training], headline_metric)
    return {
        "repeated_rows": len(rows) - len(np.unique(rows.row_hashes)),
        "share_with_twin_in_training": overlap,
        "is_share_exact": is_exact,
        "has_seen_these_rows": is_training_data,
        f"{headline_metric.key}_without_twins": score_without_overlap,
    }


def find_target_leakage(test_sets: list[TestPredictions], candidate_names: list[str]) -> list[str]:
    """Return those of `candidate_names` from which alone a decision tree predicts a target almost perfectly."""
    return [name for name in candidate_names if _is_leaking_column(test_sets, name)]


def _is_leaking_column(test_sets: list[TestPredictions], name: str) -> bool:
    """Test column `name` on the test sets that contain it and have the same labels as the first."""
    usable_sets = [
        test_set for test_set in test_sets if name in test_set.table.columns and test_set.labels == test_sets[0].labels
    ]
    if not usable_sets:
        return False
    y_true = np.concatenate([test_set.rows.y_true for test_set in usable_sets])
    if len(y_true) < _MIN_ROW_COUNT:
        return False
    columns = [_get_model_input(test_set, name) for test_set in usable_sets]
    ranks = _compute_dense_ranks(columns)
    test_indices, train_indices = _split_rows(ranks, is_numeric=not isinstance(columns[0], StringColumn))
    X = ranks[:, None]
    if y_true.ndim == 1:
        return _can_predict_classes(X, y_true, train_indices, test_indices)
    return any(_can_predict_ranks(X, y, train_indices, test_indices) for y in y_true.T[:_MAX_TARGET_COUNT])


def _get_model_input(test_set: TestPredictions, name: str) -> Column:
    """Return column `name`, with free text replaced by the model's projection of it."""
    column = test_set.table.columns[name]
    ensemble = get_ensemble(test_set.saved_model.model)
    return column if ensemble is None else project_text_column(ensemble, name, column)


def _compute_dense_ranks(columns: list[Column]) -> IndexArray:
    """Concatenate `columns` and return each value's dense rank, which is exact in a decision tree's float32."""
    codes_by_category: dict[str, int] = {}
    arrays: list[Any] = []
    for column in columns:
        if isinstance(column, StringColumn):
            codes = [codes_by_category.setdefault(category, len(codes_by_category)) for category in column.categories]
            arrays.append(np.array(codes)[column.codes])
        else:
            arrays.append(column.values)
    return np.unique(np.concatenate(arrays), return_inverse=True)[1]


def _split_rows(ranks: IndexArray, is_numeric: bool) -> tuple[IndexArray, IndexArray]:
    """Return test indices, about a third of a sample of the rows, and training indices.

    A continuous column is tested on values that are not in training, because a tree would memorize the others.
    """
    indices = np.random.default_rng(0).permutation(len(ranks))[:_MAX_ROW_COUNT]
    if is_numeric and ranks.max() > _MAX_DISCRETE_RANK:
        test_mask = ranks[indices] % 3 == 1
        if 0.2 < test_mask.mean() < 0.5:
            return indices[test_mask], indices[~test_mask]
    test_count = len(indices) // 3
    return indices[:test_count], indices[test_count:]


def _can_predict_classes(X: Any, y: Any, train_indices: IndexArray, test_indices: IndexArray) -> bool:
    """Return whether a tree predicts the class indices `y` almost perfectly, apart from classes not in training."""
    y_train = y[train_indices]
    y_test = y[test_indices]
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # many classes resemble a regression target
        tree = DecisionTreeClassifier(random_state=0).fit(X[train_indices], y_train)
    error_rate = np.mean((tree.predict(X[test_indices]) != y_test) & np.isin(y_test, y_train))
    constant_error_rate = 1 - np.bincount(y_test).max() / len(y_test)
    return bool(error_rate < _MAX_LEAKAGE_ERROR_RATIO * constant_error_rate)


def _can_predict_ranks(X: Any, y: Any, train_indices: IndexArray, test_indices: IndexArray) -> bool:
    """Return whether a tree predicts the ranks of `y` almost perfectly. Ranks keep one outlier from dominating."""
    ranks = np.searchsorted(np.sort(y[np.r_[test_indices, train_indices]]), y).astype(np.float64)
    test_ranks = ranks[test_indices]
    tree = DecisionTreeRegressor(random_state=0).fit(X[train_indices], ranks[train_indices])
    squared_error = np.mean((tree.predict(X[test_indices]) - test_ranks) ** 2)
    # A quarter of a constant's squared error, with an allowance for a small training set.
    reference_error = 0.25 * test_ranks.var() * (1 + 100 / len(train_indices))
    return bool(squared_error < _MAX_LEAKAGE_ERROR_RATIO * reference_error)


@dataclass(frozen=True)
class UnseenIdentifiers:
    """An identifier column whose repeated values have the same target."""

    column_name: str
    rows: PredictionRows | None
    """The test rows whose identifier was not in training, or None if too few are available."""


def find_unseen_identifiers(test_set: TestPredictions) -> UnseenIdentifiers | None:
    """Find the test rows with a new value in the repeated identifier column that training detected.

    Return None if there is no such column, or if nearly all of its test values are new.
    """
    name = test_set.saved_model.training_metadata.repeated_identifier_column
    if name is None:
        return None
    ensemble = get_ensemble(test_set.saved_model.model)
    unseen_mask = None
    if ensemble is not None and name in test_set.table.columns:
        unseen_mask = compute_unseen_category_mask(ensemble, name, test_set.table.columns[name])
    if unseen_mask is None:
        return UnseenIdentifiers(name, None)
    if unseen_mask.mean() > _MAX_UNSEEN_FRACTION:
        return None
    return UnseenIdentifiers(name, test_set.rows[unseen_mask] if unseen_mask.sum() >= _MIN_ROW_COUNT else None)


def score_unseen_identifiers(unseen: UnseenIdentifiers, headline_metric: Metric) -> dict[str, Any]:
    """Return `data.repeated_identifier` of metrics.json."""
    row_count = 0
    score = None
    if unseen.rows is not None:
        row_count = len(unseen.rows)
        score = _score_rows(unseen.rows, headline_metric)
    return {"column": unseen.column_name, "new_rows": row_count, headline_metric.key: score}


def _score_rows(rows: PredictionRows, metric: Metric) -> float | None:
    """Return the model's score, or None if no row has a positive weight."""
    if not rows.weights.any():
        return None
    return metric.compute_score(rows.y_true, rows.y_pred, rows.weights)
