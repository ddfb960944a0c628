"""Scores for segments of the test rows, such as the rows of each region."""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import ndtri

from cuvee.data.column import Column, NumericColumn
from cuvee.evaluation.bootstrap import BlockBootstrap, compute_z_score, to_metric_entry
from cuvee.evaluation.category_order import infer_category_order
from cuvee.evaluation.formatting import format_value
from cuvee.evaluation.predictions import PredictionRows
from cuvee.evaluation.row_metadata import RowMetadata
from cuvee.evaluation.scoring import Metric
from cuvee.utils.arrays import IndexArray

_MAX_CATEGORY_COUNT = 60
_BIN_COUNT = 5
_MISSING_NAME = "(missing)"

# A segment is reported as worse only if it meets all three limits.
_MIN_ROW_COUNT = 20
_MIN_RELATIVE_GAP = 0.1  # of the overall error
_SIGNIFICANCE_LEVEL = 0.025  # one-sided, before the Bonferroni correction


def score_segments(
    rows: PredictionRows, row_metadata: RowMetadata, metric: Metric, bootstrap: BlockBootstrap
) -> list[dict[str, Any]]:
    """Return `segments` of metrics.json: each segment's score, and whether it is worse than the overall score."""
    segments = [
        (column_name, segment_name, indices)
        for column_name, column in row_metadata.segments.items()
        for segment_name, indices in _split_column(column, row_metadata.category_orders.get(column_name)).items()
    ]
    if not segments:
        return []
    overall = bootstrap.estimate_metric(metric, rows, rows.y_pred)
    overall_error = 1 - overall.value if metric.greater_is_better else overall.value
    min_z_score = -ndtri(_SIGNIFICANCE_LEVEL / len(segments))
    entries = []
    for column_name, segment_name, indices in segments:
        estimate = bootstrap.estimate_metric(metric, rows, rows.y_pred, indices)
        gap = overall.compute_gain_over(estimate, metric)
        is_significant = len(indices) >= _MIN_ROW_COUNT and compute_z_score(gap) > min_z_score
        constant_baseline = rows.constant_baseline[indices]
        if metric.greater_is_better:  # each fold has a different constant, which must not rank the rows
            constant_baseline = np.zeros_like(constant_baseline)
        entries.append(
            {
                "column": column_name,
                "segment": segment_name,
                "rows": len(indices),
                "metric": metric.key,
                **to_metric_entry(estimate, metric),
                "constant": metric.compute_score(rows.y_true[indices], constant_baseline, rows.weights[indices]),
                "is_worse": bool(is_significant and gap.value > _MIN_RELATIVE_GAP * overall_error),
            }
        )
    return entries


def _split_column(column: Column, declared_order: list[str] | None) -> dict[str, IndexArray]:
    """Return the row indices of each non-empty segment of `column`, by the segment's name."""
    if isinstance(column, NumericColumn) and _is_continuous(column):
        return _split_by_quantile(column)
    return _split_by_category(column, declared_order)


def _is_continuous(column: NumericColumn) -> bool:
    """Return whether `column` has too many distinct values for a segment each. Integers may be category codes."""
    distinct_values = np.unique(column.values[~np.isnan(column.values)])
    is_integer = not column.is_date and np.array_equal(distinct_values, distinct_values.round())
    return len(distinct_values) > (_MAX_CATEGORY_COUNT if is_integer else 2 * _BIN_COUNT)


def _split_by_quantile(column: NumericColumn) -> dict[str, IndexArray]:
    """Split the rows into quintiles, and a segment for missing values."""
    edges = np.unique(np.nanquantile(column.values, np.linspace(0, 1, _BIN_COUNT + 1), method="nearest"))
    bin_ids = np.where(np.isnan(column.values), -1, np.searchsorted(edges[1:-1], column.values, "right"))
    if column.is_date:
        edge_labels = NumericColumn(edges, True).to_string_column().categories
    else:
        edge_labels = [format_value(edge) for edge in edges.tolist()]
    names = {bin_id: f"{lower} to {upper}" for bin_id, (lower, upper) in enumerate(pairwise(edge_labels))}
    names[-1] = _MISSING_NAME
    segments = {}
    for bin_id, name in names.items():
        indices = np.flatnonzero(bin_ids == bin_id)
        if len(indices):
            segments[name] = indices
    return segments


def _split_by_category(column: Column, declared_order: list[str] | None) -> dict[str, IndexArray]:
    """Split the rows by their most frequent categories, and merge the remaining categories into one segment."""
    strings = column.to_string_column()
    counts = strings.count_categories()
    category_count = min(np.count_nonzero(counts), _MAX_CATEGORY_COUNT)
    frequent_codes = np.argsort(-counts, kind="stable")[:category_count].tolist()
    indices_by_category = {strings.categories[code]: np.flatnonzero(strings.codes == code) for code in frequent_codes}
    categories = list(indices_by_category)
    ordered_categories = infer_category_order(categories, declared_order) or categories
    segments = {category or _MISSING_NAME: indices_by_category[category] for category in ordered_categories}
    remaining_indices = np.flatnonzero(~np.isin(strings.codes, frequent_codes))
    if len(remaining_indices):
        segments["(others)"] = remaining_indices
    return segments
