"""Per-row contributions and feature importances, laid out by the columns of the caller's `X`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cuvee.data.column import Column, SparseColumn, StringColumn
from cuvee.data.schema.schema import Table
from cuvee.data.schema.sparse import SPARSE_REMAINDER_NAME, SparseType
from cuvee.model.ensemble import Ensemble
from cuvee.utils.arrays import Float64Array


@dataclass(frozen=True)
class Explanation:
    """The result of `explain`. Convert it for SHAP's plots with `shap.Explanation(**vars(explanation))`.

    With several targets or more than two classes, `values` and `base_values` have a last axis for the outputs.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_features) or (n_samples, n_features, n_outputs)
        Each column's contribution to each prediction. An ignored column contributes 0.
    base_values : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        A row's base value plus its contributions is its prediction or, for two classes, the probability of the
        positive class.
    data : ndarray of shape (n_samples, n_features)
        The input values, as the model parsed them.
    feature_names : list of str
        The name of each column.
    """

    values: Float64Array
    base_values: Float64Array
    data: Any
    feature_names: list[str]


def build_explanation(ensemble: Ensemble, table: Table, positive_index: int) -> Explanation:
    """Explain the predictions for `table`. Of two classes, explain only the one at `positive_index`."""
    contributions, base_values = ensemble.compute_contributions(table)
    column_names = ensemble.schema.column_names
    row_count = len(table)
    output_count = len(base_values)
    used_column_mask = np.isin(column_names, list(ensemble.schema.column_types))
    values = np.zeros((row_count, len(column_names), output_count))
    values[:, used_column_mask] = contributions

    output_selector: int | slice = slice(None)
    if ensemble.target_spec.is_binary:
        output_selector = positive_index
    elif output_count == 1:
        output_selector = 0
    return Explanation(
        values=values[..., output_selector],
        base_values=np.tile(base_values, (row_count, 1))[:, output_selector],
        data=_build_data_matrix(table, column_names),
        feature_names=list(column_names),
    )


def _build_data_matrix(table: Table, column_names: Sequence[str]) -> Any:
    """Return the values of `table` with shape (rows, columns), as float64 unless a column holds strings or dates."""
    columns = [_to_display_values(table.columns.get(name), len(table)) for name in column_names]
    has_objects = any(values.dtype.kind == "O" for values in columns)
    return np.array(columns, object if has_objects else np.float64).T


def _to_display_values(column: Column | None, row_count: int) -> Any:
    """Return the values of `column` as numbers or strings, or as NaN if it is ignored (None) or sparse."""
    if column is None or isinstance(column, SparseColumn):
        return np.full(row_count, np.nan)
    if isinstance(column, StringColumn) or column.is_date:
        string_column = column.to_string_column()
        return np.array(string_column.categories, object)[string_column.codes]
    return column.values


def compute_feature_importances(ensemble: Ensemble) -> Float64Array:
    """Return the importance of each column of `X`, of shape (columns,). An ignored column has importance 0."""
    schema = ensemble.schema
    used_column_importances = ensemble.explainer.feature_importances
    importances = np.zeros(schema.column_count)
    for column_index, importance in zip(schema.column_indices.values(), used_column_importances, strict=True):
        if column_index is None:
            # The remaining columns of a sparse matrix form one input, whose importance is divided equally among them.
            remainder_type = schema.column_types[SPARSE_REMAINDER_NAME]
            assert isinstance(remainder_type, SparseType)
            importances[remainder_type.column_indices] += importance / len(remainder_type.column_indices)
        else:
            importances[column_index] += importance
    return importances
