"""An ensemble's prediction for a single row, with one kernel call for each class of member."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.features.encoder import TableEncoder
from cuvee.features.row_encoder import RowEncoder
from cuvee.model.combiner import Combiner
from cuvee.model.members.base import Member
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray


class SingleRowEnsemble:
    """Predicts exactly what the row would get in a batch, with shape (labels or targets, 1). It is not thread-safe."""

    def __init__(self, encoder: TableEncoder, members: Sequence[Member], combiner: Combiner) -> None:
        self._row_encoder = RowEncoder(encoder)
        self._combiner = combiner
        self._scores = np.empty((len(members), combiner.target_spec.output_count), np.float32)
        self._scorers: list[tuple[slice | IndexArray, Callable[[], Float32Array]]] = []
        for member_type in dict.fromkeys(type(member) for member in members):
            indices = [index for index, member in enumerate(members) if type(member) is member_type]
            scorer = member_type.build_row_scorer([members[index] for index in indices], self._row_encoder.encoded_row)
            is_contiguous = indices[-1] - indices[0] < len(indices)  # assigning to a slice is faster
            self._scorers.append((slice(indices[0], indices[-1] + 1) if is_contiguous else np.array(indices), scorer))

    def predict_values(self, values: Sequence[Any]) -> Float64Array | None:
        """Predict from the values of the columns in use, or return None if any needs the general path."""
        return self._predict() if self._row_encoder.try_encode(values) else None

    def predict_encoded(self, row: ArrayDataset) -> Float64Array:
        """Predict from a dataset of one encoded row."""
        self._row_encoder.set_encoded_row(row)
        return self._predict()

    def _predict(self) -> Float64Array:
        for member_indices, compute_scores in self._scorers:
            self._scores[member_indices] = compute_scores()
        return self._combiner.combine_row(self._scores.T)
