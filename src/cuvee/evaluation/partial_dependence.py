"""Partial dependence: the mean prediction as one column is varied in otherwise unchanged test rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cuvee.data.column import Column, NumericColumn, StringColumn
from cuvee.data.schema.base import TermMatrixType
from cuvee.data.schema.identifiers import is_integer_column
from cuvee.evaluation.category_order import infer_category_order
from cuvee.evaluation.ensemble_inspection import compute_unseen_category_mask
from cuvee.evaluation.predictions import TestPredictions
from cuvee.model.prediction import get_ensemble
from cuvee.model.targets import ClassificationTarget
from cuvee.utils.arrays import BoolArray, Float64Array

_BACKGROUND_ROW_COUNT = 80
_GRID_QUANTILES = np.linspace(0.02, 0.98, 12)
_MAX_CURVE_COUNT = 4
_MAX_SMOOTH_VARIATION_RATIO = 2.5  # of a curve's total variation to its range
_MAX_GRID_CATEGORY_COUNT = 100
_DISPLAYED_CATEGORY_COUNT = 10
_DISPLAYED_ORDERED_CATEGORY_COUNT = 36


@dataclass(frozen=True)
class _Curves:
    """The mean predictions of a few outputs at each value of a grid."""

    quantity: str
    """The axis label, such as "Probability"."""
    means_by_output: dict[str, Float64Array]

    def to_array(self) -> Float64Array:
        """Return the means with shape (outputs, grid values)."""
        return np.array(list(self.means_by_output.values()))


def compute_partial_dependence(
    test_set: TestPredictions, name: str, declared_order: list[str] | None
) -> dict[str, Any] | None:
    """Return the entry of column `name` in `effects` of metrics.json, or None for free text or a missing column."""
    model = test_set.saved_model.model
    column = test_set.table.columns.get(name)
    column_type = model.schema.column_types.get(name)
    if column is None or column_type is None:
        return None
    if isinstance(column_type, TermMatrixType) and not any(getattr(column_type, "categories", ())):
        return None
    ensemble = get_ensemble(model)
    unseen_mask = None if ensemble is None else compute_unseen_category_mask(ensemble, name, column)

    if isinstance(column, NumericColumn):
        if np.isnan(column.values).all():
            return None
        grid = np.unique(np.nanquantile(column.values, _GRID_QUANTILES, method="nearest"))
        curves = _compute_curves(test_set, name, NumericColumn(grid, column.is_date))
        if not _is_nominal_code(column, curves.to_array(), has_category_encoder=unseen_mask is not None):
            indices = list(range(len(grid)))
            return _build_entry(name, column_type.name, grid.tolist(), curves, indices, is_ordered=True)

    categories = _find_frequent_categories(column, unseen_mask)
    order = infer_category_order(categories, declared_order) if column_type.name == "category" else None
    is_ordered = order is not None
    categories = order or categories
    string_grid = StringColumn(categories, np.arange(len(categories)))
    category_grid = NumericColumn(string_grid.parse_floats()) if isinstance(column, NumericColumn) else string_grid
    curves = _compute_curves(test_set, name, category_grid)
    indices = _select_displayed_indices(curves.to_array(), is_ordered)
    return _build_entry(name, "category", categories, curves, indices, is_ordered=is_ordered)


def _find_frequent_categories(column: Column, unseen_mask: BoolArray | None) -> list[str]:
    """Return the most frequent values of `column`, omitting those in `unseen_mask` unless it covers them all."""
    known_column = column if unseen_mask is None or unseen_mask.all() else column[np.flatnonzero(~unseen_mask)]
    strings = known_column.to_string_column()
    counts = strings.count_categories()
    codes = np.argsort(-counts, kind="stable")[:_MAX_GRID_CATEGORY_COUNT]
    return [strings.categories[code] for code in codes if counts[code]]


def _is_nominal_code(column: NumericColumn, means: Float64Array, has_category_encoder: bool) -> bool:
    """Return whether `column` has a few integers with an erratic effect, such as store numbers, and so no curve."""
    is_erratic = np.abs(np.diff(means)).sum() > _MAX_SMOOTH_VARIATION_RATIO * np.ptp(means, axis=1).sum()
    if not (is_erratic and is_integer_column(column)):
        return False
    return has_category_encoder or len(np.unique(column.values)) <= _MAX_GRID_CATEGORY_COUNT


def _build_entry(
    name: str, type_name: str, grid: list[Any], curves: _Curves, displayed_indices: list[int], *, is_ordered: bool
) -> dict[str, Any]:
    return {
        "column": name,
        "kind": type_name,
        "is_ordered": is_ordered,
        "tried": len(grid),
        "values": [grid[index] for index in displayed_indices],
        "measure": curves.quantity,
        "lines": {label: means[displayed_indices].tolist() for label, means in curves.means_by_output.items()},
    }


def _select_displayed_indices(means: Float64Array, is_ordered: bool) -> list[int]:
    """Select categories from `means`, of shape (outputs, categories). Each output's extremes are always included.

    Ordered categories keep their order. Others are sorted by the first output, highest first.
    """
    output_count, category_count = means.shape
    if is_ordered:
        displayed_count = min(category_count, _DISPLAYED_ORDERED_CATEGORY_COUNT)
        spaced_indices = np.linspace(0, category_count - 1, displayed_count).round().astype(np.int64)
        return sorted({*spaced_indices.tolist(), *means.argmin(axis=1).tolist(), *means.argmax(axis=1).tolist()})
    ranked_indices: list[int] = np.argsort(-means[0], kind="stable").tolist()
    if category_count <= _DISPLAYED_CATEGORY_COUNT + 2:
        return ranked_indices
    tail_count = max(_DISPLAYED_CATEGORY_COUNT // 2 // output_count, 2)
    sorted_indices = np.argsort(means, axis=1)
    extreme_indices = np.union1d(sorted_indices[:, :tail_count], sorted_indices[:, -tail_count:])
    return [index for index in ranked_indices if index in extreme_indices]


def _compute_curves(test_set: TestPredictions, name: str, grid: Column) -> _Curves:
    """Average the predictions for a sample of rows, with column `name` set to each value of `grid`.

    A binary target gives the positive class's probability, an ordinal one its expected value, and any other the
    outputs that vary most.
    """
    model = test_set.saved_model.model
    background_indices = np.random.default_rng(0).permutation(len(test_set.table))[:_BACKGROUND_ROW_COUNT]
    table = test_set.table[np.tile(background_indices, len(grid))]
    table = table.with_column(name, grid[np.arange(len(grid)).repeat(len(background_indices))])
    means = model.predict(table).reshape(len(grid), len(background_indices), -1).mean(axis=1)

    target_spec = model.target_spec
    if target_spec.is_binary:
        output_indices = [test_set.saved_model.prediction_config.effective_positive_index]
    elif isinstance(target_spec, ClassificationTarget) and target_spec.ordinal_indices is not None:
        is_numeric = target_spec.labels.dtype.kind in "iuf"
        values = target_spec.labels.astype(np.float64) if is_numeric else np.argsort(target_spec.ordinal_indices) + 1
        expected_values = (means * values).sum(axis=1)
        return _Curves("Mean grade" if is_numeric else "Mean rank", {target_spec.names[0]: expected_values})
    else:
        output_indices = np.sort(np.argsort(-np.ptp(means, axis=0))[:_MAX_CURVE_COUNT]).tolist()
    quantity = "Probability" if target_spec.is_classification else "Prediction"
    return _Curves(quantity, {str(test_set.labels[index]): means[:, index] for index in output_indices})
