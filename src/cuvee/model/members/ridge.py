"""A ridge model as a member of an ensemble. It is stored as a network of one hidden layer, which the engine runs."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Self

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Architecture
from cuvee.engine.predictor import SingleRowPredictor
from cuvee.features.encoder import TableEncoder
from cuvee.features.scaling import invert_soft_clip
from cuvee.model.members.mlp import MLPMember
from cuvee.utils.arrays import Float32Array
from cuvee.utils.invariants import check_finite

if TYPE_CHECKING:
    from cuvee.features.onnx_encoder import EncodedInputs
    from cuvee.utils.onnx_builder import OnnxTensor


def build_ridge_architecture(encoder: TableEncoder, unit_count: int, output_count: int) -> Architecture:
    """Return the architecture for `unit_count` random features.

    If `unit_count` is 0 the model is linear: the hidden layer computes the scores, and the head is the identity.
    """
    return Architecture(
        hidden_layer_sizes=(unit_count or output_count,),
        output_count=output_count,
        dense_count=encoder.dense_input_count,
        sparse_count=int(encoder.category_offsets[-1]),
        activation="tanh" if unit_count else "identity",
    )


class RidgeMember(MLPMember):
    """Ridge regression on random tanh features, or on the inputs themselves with the encoder's soft clip undone."""

    learner_name = "ridge"

    @property
    def is_linear(self) -> bool:
        return self.network.architecture.activation == "identity"

    def predict_scores(self, data: ArrayDataset) -> Float32Array:
        return super().predict_scores(self._prepare_inputs(data))

    @classmethod
    def build_row_scorer(cls, members: Sequence[Self], row: ArrayDataset) -> Callable[[], Float32Array]:
        clipped_row = ArrayDataset(row.dense, row.sparse)
        unclipped_row = ArrayDataset(row.dense.copy(), row.sparse)
        predictor = SingleRowPredictor(
            [member.network for member in members],
            [unclipped_row if member.is_linear else clipped_row for member in members],
        )

        def score_row() -> Float32Array:
            unclipped_row.dense[:] = invert_soft_clip(row.dense)
            return predictor()

        return score_row if any(member.is_linear for member in members) else predictor

    def compute_attributions(self, data: ArrayDataset, reference: ArrayDataset) -> Float32Array:
        return super().compute_attributions(self._prepare_inputs(data), self._prepare_inputs(reference))

    def _prepare_inputs(self, data: ArrayDataset) -> ArrayDataset:
        dense = invert_soft_clip(data.dense).astype(np.float32) if self.is_linear else data.dense
        return ArrayDataset(dense, data.sparse)

    def validate(self, encoder: TableEncoder, output_count: int) -> None:
        architecture = self.network.architecture
        unit_count = 0 if self.is_linear else architecture.hidden_layer_sizes[0]
        expected = build_ridge_architecture(encoder, unit_count, output_count)
        if architecture != expected:
            raise ValueError(f"a ridge model has {architecture!a}; expected {expected}")
        check_finite("a ridge model's parameters", self.network.buffer)

    def to_onnx(self, inputs: "EncodedInputs") -> "OnnxTensor":
        dense = inputs.dense_features
        if dense is not None and self.is_linear:
            x = dense.to_float64()  # the formula is that of invert_soft_clip
            dense = (x / (x * x / -9.0 + 1.0).apply("Max", 1e-6).apply("Sqrt")).to_float32()
        return super().to_onnx(replace(inputs, dense_features=dense, bin_indices=None))
