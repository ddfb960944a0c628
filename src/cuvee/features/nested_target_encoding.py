"""Target encodings that are recomputed without a fold model's validation rows.

A training row's encoding comes from the other folds. Among the rows of one category it is therefore lowest in the
fold whose targets are highest, and trees can learn that. If the validation rows contributed to the encodings,
the pattern would hold for them too, and the validation loss would be optimistic.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cuvee.data.schema.schema import Table
from cuvee.engine.ops.encoding import encode_numbers
from cuvee.features.encoder import TableEncoder
from cuvee.features.transformers.target_encoding import BaseTargetEncoder, compute_out_of_fold_encodings
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray


class _TargetEncodedColumn(NamedTuple):
    """A column or a pair of columns that is target-encoded."""

    codes: NDArray[np.int32]
    category_count: int
    output_indices: list[int]
    """The transformer's outputs that are features."""
    feature_indices: list[int]


@dataclass(frozen=True)
class NestedTargetEncoder:
    """The training rows' codes, with the `targets`, `weights` and `folds` that the encoder was fitted with."""

    encoded_columns: list[_TargetEncodedColumn]
    targets: Float64Array
    weights: Float64Array
    folds: NDArray[np.integer]

    @classmethod
    def from_encoder(
        cls,
        encoder: TableEncoder,
        table: Table,
        targets: Float64Array,
        weights: Float64Array,
        folds: NDArray[np.integer],
    ) -> Self:
        inputs = encoder.build_inputs(table)
        encoded_columns = [
            _TargetEncodedColumn(
                codes=transformer.compute_codes(inputs).astype(np.int32),
                category_count=transformer.category_count,
                output_indices=list(feature_indices.keys()),
                feature_indices=list(feature_indices.values()),
            )
            for transformer, feature_indices in encoder.find_selected_outputs(BaseTargetEncoder)  # type: ignore[type-abstract]
        ]
        return cls(encoded_columns, targets, weights, folds)

    @property
    def feature_indices(self) -> list[int]:
        """The indices of all the features that are target encodings."""
        return [index for column in self.encoded_columns for index in column.feature_indices]

    def recompute_encodings(self, encoder: TableEncoder, row_indices: IndexArray, dense: Float32Array) -> None:
        """Overwrite the target encodings in `dense`, the inputs of the rows `row_indices`, using those rows alone."""
        targets = self.targets[:, row_indices]
        weights = self.weights[row_indices]
        folds = self.folds[row_indices]
        no_bin_edges = np.empty((0, 1))
        no_bin_counts = np.empty(0, np.int64)
        no_bin_positions = np.empty((len(row_indices), 0), np.float32)
        for column in self.encoded_columns:
            codes = column.codes[row_indices].astype(np.int64)
            encodings = compute_out_of_fold_encodings(codes, column.category_count, targets, weights, folds)
            raw = encodings[column.output_indices].astype(np.float64)
            ranges = encoder.ranges[column.feature_indices]
            scaled = np.empty((len(row_indices), len(column.feature_indices)), np.float32)
            encode_numbers(raw, ranges, no_bin_edges, no_bin_counts, scaled, no_bin_positions)
            dense[:, column.feature_indices] = scaled
