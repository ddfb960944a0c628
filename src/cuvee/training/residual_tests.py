"""Testing what preprocessing left out, such as withheld values, against the residuals of the first model."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from cuvee.data.column import Column
from cuvee.data.schema.base import TermMatrixType
from cuvee.engine.data import ArrayDataset
from cuvee.features.encoder import TableEncoder
from cuvee.features.group_effects import standardize_rows
from cuvee.features.transformers.term_projection import TermProjection
from cuvee.utils.arrays import Float64Array, IndexArray

_MAX_INTERACTION_VALUE_COUNT = 4_000_000
_MAX_INPUT_COUNT = 256

# The test of a text column's interactions.
_MAX_SAMPLE_CHARACTER_COUNT = 300_000
_MAX_TERM_COUNT = 5000
_MAX_TEXT_INPUT_COUNT = 48
_SIGNIFICANCE_LEVEL = 0.01
_MIN_EXPLAINED_FRACTION = 0.01


@dataclass(frozen=True)
class Residuals:
    """A model's residuals on the training rows, and the inputs that a left-out column could interact with."""

    encoder: TableEncoder
    data: ArrayDataset
    values: Float64Array
    """Shape (outputs, rows), standardized."""
    row_indices: IndexArray
    """A shuffled sample of the rows, in which none duplicates another."""

    def list_input_indices(self, excluded_columns: Collection[str] = ()) -> list[int]:
        """Return the indices of the model's inputs, dense and then one-hot, in order of priority for a test.

        Each column's most frequent category comes first, then the dense inputs, and then the other categories by rank.
        """
        encoder = self.encoder
        dense_indices = [
            input_index
            for input_index, feature_index in enumerate(encoder.dense_input_feature_indices)
            if encoder.features[feature_index].column not in excluded_columns
        ]
        ranked_indices = sorted(
            (rank, encoder.dense_input_count + int(offset) + rank)
            for category_encoder, offset in zip(encoder.category_encoders, encoder.category_offsets[:-1], strict=True)
            if category_encoder.column not in excluded_columns
            for rank in range(category_encoder.one_hot_count)
        )
        top_category_indices = [index for rank, index in ranked_indices if rank == 0]
        remaining_category_indices = [index for rank, index in ranked_indices if rank > 0]
        return top_category_indices + dense_indices + remaining_category_indices

    def compute_interactions(self, row_indices: IndexArray, input_indices: list[int]) -> Float64Array:
        """Return the first output's residual times each standardized input, with shape (rows, inputs)."""
        data = self.data.take(row_indices)
        inputs = np.empty((len(input_indices), len(row_indices)))
        for values, input_index in zip(inputs, input_indices, strict=True):
            if input_index < self.encoder.dense_input_count:
                values[:] = data.dense[:, input_index]
            else:
                assert data.sparse is not None
                one_hot_index = input_index - self.encoder.dense_input_count
                encoder_index = self.encoder.category_offsets.searchsorted(one_hot_index, "right") - 1
                values[:] = data.sparse.column_indices.reshape(len(data), -1)[:, encoder_index] == one_hot_index
        standardized_inputs = standardize_rows(inputs - inputs.mean(axis=1, keepdims=True))
        return standardize_rows(standardized_inputs * self.values[0, row_indices]).T

    def sample_interactions(self) -> Float64Array:
        """Return `compute_interactions` on the sampled rows, for as many inputs as the size limits allow."""
        input_count = min(_MAX_INTERACTION_VALUE_COUNT // len(self.row_indices), _MAX_INPUT_COUNT)
        return self.compute_interactions(self.row_indices, self.list_input_indices()[:input_count])


def find_interaction_target(
    name: str, column_type: TermMatrixType, column: Column, residuals: Residuals
) -> Float64Array | None:
    """Return the product of the residual and an input that the terms of `column` predict best, with shape (rows,).

    If the model already uses the column, return None unless one term explains a significant 1% of such a product.
    """
    # Text scores are excluded, because their products with terms would only correct the scores' calibration.
    projected_columns = {projection.column for projection in residuals.encoder.find_transformers(TermProjection)}
    input_indices = residuals.list_input_indices({name, *projected_columns})[:_MAX_TEXT_INPUT_COUNT]
    if not input_indices:
        return None
    row_indices = residuals.row_indices[: column_type.count_rows_within(column, _MAX_SAMPLE_CHARACTER_COUNT) + 1]
    sample = column[row_indices]
    is_in_use = len(column_type.term_scales) > 0
    fitted_type = column_type if is_in_use else column_type.fit_terms(sample, _MAX_TERM_COUNT)
    if not len(fitted_type.term_scales):
        return None

    term_matrix = fitted_type.build_term_matrix(sample)
    terms = term_matrix.matrix[term_matrix.codes].T
    interactions = residuals.compute_interactions(row_indices, input_indices).astype(np.float32)
    squared_z_scores = np.square(terms @ interactions) / (terms.power(2) @ np.square(interactions) + 1e-20)
    # By Hoeffding's inequality, a sum of values of random sign exceeds z with probability under 2 exp(-z² / 2).
    significance_threshold = 2 * np.log(2 * squared_z_scores.size / _SIGNIFICANCE_LEVEL)
    if is_in_use and squared_z_scores.max() < max(significance_threshold, _MIN_EXPLAINED_FRACTION * len(row_indices)):
        return None
    best_input_index = input_indices[int(np.square(squared_z_scores).sum(axis=0).argmax())]
    return residuals.compute_interactions(np.arange(len(column)), [best_input_index])[:, 0]
