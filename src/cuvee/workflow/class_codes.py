"""Use the features to tell a target's numeric class codes from a quantity."""

from collections.abc import Iterator
from typing import Literal

import numpy as np
from scipy.stats import rankdata

from cuvee.data.column import NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.workflow.count_targets import NOMINAL_WORDS, has_quantity_name, is_count_target, split_column_name

MAX_INFERRED_CLASS_COUNT = 100
"""A numeric target with more distinct values is inferred to be classes only if its name says so."""
_IDENTIFIER_WORDS = {"id", "idx", "index", "no"}
_MIN_ROWS_PER_CLASS = 10
_MAX_ROW_COUNT = 20_000
_MAX_COLUMN_COUNT = 200
_MAX_CATEGORY_COUNT = 10
_MIN_F_STATISTIC = 5
_MIN_Z_SCORE = 4.5
_MAX_ORDERED_RATIO = 0.3
_MIN_UNORDERED_RATIO = 0.7

Ordering = Literal["ordered", "unordered", "unknown"]


def find_code_ordering(name: str, values: IndexArray, features: Table) -> Ordering | None:
    """Return what `features` show of the order of the class codes in `values`, or None if `values` are a quantity.

    A name such as `class`, or consecutive integers from 0 or 1, proposes classes. Given only the name, the features
    must not show an order. Given only the consecutive integers, they must show that there is none.
    """
    unique_values, class_indices = np.unique(values, return_inverse=True)
    if len(values) < _MIN_ROWS_PER_CLASS * len(unique_values):
        return None
    words = [word for word in split_column_name(name) if word not in _IDENTIFIER_WORDS]
    has_class_name = bool(words) and words[-1] in NOMINAL_WORDS
    is_consecutive = unique_values[0] in (0, 1) and unique_values[-1] - unique_values[0] < 1.1 * len(unique_values)
    if has_class_name:
        ordering = _measure_ordering(class_indices, features)
        return ordering if is_consecutive or ordering != "ordered" else None
    if not is_consecutive or len(unique_values) > MAX_INFERRED_CLASS_COUNT:
        return None
    has_majority_value = np.bincount(class_indices).max() > len(values) / 2
    if has_majority_value or has_quantity_name(name) or is_count_target(name, values):
        return None
    return "unordered" if _measure_ordering(class_indices, features) == "unordered" else None


def are_distinguishable(first_indices: IndexArray, second_indices: IndexArray, features: Table) -> bool:
    """Return whether the mean of some feature differs significantly between `first_indices` and `second_indices`."""
    row_indices = np.concatenate([first_indices, second_indices])
    standard_error = np.sqrt(1 / len(first_indices) + 1 / len(second_indices))
    return any(
        abs(feature[: len(first_indices)].mean() - feature[len(first_indices) :].mean()) > _MIN_Z_SCORE * standard_error
        for feature in _standardize_features(features, row_indices)
    )


def _measure_ordering(class_indices: IndexArray, features: Table) -> Ordering:
    """Compare the squared distance between adjacent classes' feature means with that between any two classes' means.

    The ratio is near 0 if the order matters, and near 1 if it is arbitrary. Both distances exclude sampling noise,
    and only features whose means differ between the classes count.
    """
    row_indices = np.random.default_rng(0).permutation(len(class_indices))[:_MAX_ROW_COUNT]
    _, sample_classes, class_sizes = np.unique(class_indices[row_indices], return_inverse=True, return_counts=True)
    gap_count = len(class_sizes) - 1
    pair_weights = 1 / (1 / class_sizes[1:] + 1 / class_sizes[:-1])
    adjacent_distance = 0.0
    overall_distance = 0.0
    for feature in _standardize_features(features, row_indices):
        means = np.bincount(sample_classes, feature) / class_sizes
        noise = gap_count * np.sum((feature - means[sample_classes]) ** 2) / max(len(row_indices) - len(means), 1)
        between_classes = float(class_sizes @ means**2)
        if between_classes > _MIN_F_STATISTIC * noise:
            adjacent_distance += (pair_weights @ np.diff(means) ** 2 - noise) / pair_weights.sum()
            overall_distance += 2 * (between_classes - noise) / len(row_indices)
    if adjacent_distance < _MAX_ORDERED_RATIO * overall_distance:
        return "ordered"
    return "unordered" if adjacent_distance > _MIN_UNORDERED_RATIO * overall_distance else "unknown"


def _standardize_features(features: Table, row_indices: IndexArray) -> Iterator[Float64Array]:
    """Yield standardized features at `row_indices`: a numeric column's ranks, or its top categories' indicators."""
    columns = list(features.columns.values())
    for column in columns[:: len(columns) // _MAX_COLUMN_COUNT + 1]:
        if isinstance(column, NumericColumn):
            vectors = [rankdata(np.nan_to_num(column.values[row_indices], nan=-np.inf))]
        else:
            codes = column.codes[row_indices]
            frequent_codes = np.argsort(-np.bincount(codes))[:_MAX_CATEGORY_COUNT]
            vectors = [(codes == code).astype(np.float64) for code in frequent_codes]
        for vector in vectors:
            if (deviation := vector.std()) > 0:
                yield (vector - vector.mean()) / deviation
