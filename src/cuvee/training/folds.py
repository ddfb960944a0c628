"""Assigning rows to folds, and parsing the groups and times that constrain the assignment."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cuvee.data.column import NumericColumn
from cuvee.data.conversion import to_column
from cuvee.data.schema.category import normalize_category
from cuvee.data.schema.inference import infer_column
from cuvee.errors import CuveeError
from cuvee.utils.arrays import IndexArray
from cuvee.utils.option_names import format_option

TRAIN_ONLY_FOLD = -1
"""The fold index of a row that is never held out."""

# A group is large if it exceeds both limits.
_LARGE_GROUP_SIZE = 5
_LARGE_GROUP_DIVISOR = 20  # of the rows of a fold
_MIN_STEPS_PER_REVERSAL = 20


def encode_groups(groups: Any, row_count: int) -> IndexArray:
    """Convert the user's `groups` to integer codes, of shape (rows,). Each missing value gets a unique code."""
    column = to_column(groups, "groups").to_string_column()
    if column.codes.shape != (row_count,):
        raise CuveeError(f"groups must have one value for each of the {row_count} rows; got {column.codes.size}.")
    normalized = np.array([normalize_category(category) for category in column.categories], object)
    labels, label_indices = np.unique(normalized, return_inverse=True)
    group_codes = label_indices[column.codes]
    is_missing = (labels == "")[group_codes]
    return np.where(is_missing, len(labels) + np.arange(row_count), group_codes)


def merge_groups(first_codes: IndexArray, second_codes: IndexArray) -> IndexArray:
    """Return the codes of the finest grouping in which rows are together if they are in either of two groupings."""
    # The groups of both are the nodes of a graph, and each row is an edge between its two groups.
    second_nodes = first_codes.max() + 1 + second_codes
    node_count = second_nodes.max() + 1
    edges = np.ones(len(first_codes), bool)
    graph = sparse.coo_array((edges, (first_codes, second_nodes)), shape=(node_count, node_count))
    _, component_labels = connected_components(graph, directed=False)
    return np.asarray(component_labels[first_codes], np.int64)


def compute_strata(y: Any, is_classification: bool) -> Any:
    """Return the values to stratify folds by: each row's class index, or the sum of its targets."""
    if is_classification:
        _, class_indices = np.unique(np.asarray(y), return_inverse=True)
        return class_indices
    return np.asarray(y, np.float64).reshape(len(y), -1).sum(axis=1)


def assign_stratified_group_folds(
    groups: IndexArray, strata: Any, fold_count: int, rng: np.random.Generator, is_classification: bool
) -> IndexArray:
    """Return each row's fold index. No group is split, and every range of `strata` is spread evenly over the folds.

    There are fewer folds than `fold_count` if there are fewer groups. A group that holds all the rows of a class
    gets `TRAIN_ONLY_FOLD`, since holding it out would hide that class from training.
    """
    _, first_row_indices, group_indices, group_sizes = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    group_count = len(group_sizes)
    order = rng.permutation(group_count)
    order = order[np.argsort(strata[first_row_indices[order]], kind="stable")]

    # Large groups are assigned first, in descending order of size, so that the folds are balanced.
    max_small_size = max(len(groups) / (_LARGE_GROUP_DIVISOR * fold_count), _LARGE_GROUP_SIZE)
    if group_sizes.max() > max_small_size:
        is_large = group_sizes[order] > max_small_size
        large_groups = order[is_large]
        order = np.concatenate([large_groups[np.argsort(-group_sizes[large_groups], kind="stable")], order[~is_large]])
    if is_classification:
        order = order[~np.isin(order, _find_sole_groups(group_indices, strata, group_count))]

    # Each run of `fold_count` groups goes to different folds in random order. A last, partial run is not shuffled.
    runs = np.tile(np.arange(fold_count), (math.ceil(len(order) / fold_count), 1))
    full_runs = slice(len(order) // fold_count)
    runs[full_runs] = rng.permuted(runs[full_runs], axis=1)
    folds_by_group = np.full(group_count, TRAIN_ONLY_FOLD)
    folds_by_group[order] = runs.ravel()[: len(order)]
    return folds_by_group[group_indices]


def _find_sole_groups(group_indices: IndexArray, class_indices: IndexArray, group_count: int) -> IndexArray:
    """Return the index of each group that holds all the rows of some class."""
    class_count = class_indices.max() + 1
    min_group_indices = np.full(class_count, group_count)
    max_group_indices = np.full(class_count, -1)
    np.minimum.at(min_group_indices, class_indices, group_indices)
    np.maximum.at(max_group_indices, class_indices, group_indices)
    return np.asarray(min_group_indices[min_group_indices == max_group_indices])


def parse_time_values(time: Any, row_count: int) -> Any:
    """Convert the user's `time`, which holds dates or numbers, to floats of shape (rows,).

    A missing time is filled from the neighboring row if the rows are in time order, and otherwise with the minimum.
    """
    column = infer_column(time, "time")
    if isinstance(column, NumericColumn):
        times = column.values
        has_unparsable_values = False
    else:  # long or zero-padded integers are inferred to be strings
        times = column.parse_floats()
        has_unparsable_values = bool((np.isnan(times) & column.match_pattern(".")).any())
    is_present = ~np.isnan(times)
    if len(times) != row_count or not is_present.any() or has_unparsable_values:
        raise CuveeError(f"{format_option('time')} must hold a date or a number for each of the {row_count} rows.")
    if is_present.all():
        return times
    if is_nearly_monotonic(times):
        return times[is_present][np.maximum(is_present.cumsum() - 1, 0)]
    return np.where(is_present, times, np.nanmin(times))


def is_nearly_monotonic(times: Any) -> bool:
    """Return whether `times` ascend or descend, apart from a few reversals and any missing values."""
    steps = np.diff(times[~np.isnan(times)])
    increase_count = np.count_nonzero(steps > 0)
    decrease_count = np.count_nonzero(steps < 0)
    return bool(min(increase_count, decrease_count) <= max(increase_count, decrease_count) / _MIN_STEPS_PER_REVERSAL)


def compute_latest_row_mask(times: Any, fraction: float) -> Any:
    """Return a mask of about the latest `fraction` of the rows. It never splits equal times or takes the earliest."""
    later_times = times[times > times.min()]
    if not len(later_times):
        raise CuveeError("Every row has the same time, so none is later than another.")
    return times >= max(np.quantile(times, 1 - fraction, method="higher"), later_times.min())
