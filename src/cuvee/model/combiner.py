"""How an ensemble combines its members' scores: a weighted mean of their calibrated, decoded predictions."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from cuvee.model.targets import TargetSpec
from cuvee.utils.arrays import Float32Array, Float64Array
from cuvee.utils.invariants import check_shape

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor


@dataclass(frozen=True)
class Combiner:
    """The weight and the calibration of each member. Its methods give the same mean for a batch, a row and ONNX."""

    target_spec: TargetSpec
    weights: Float64Array
    """Shape (members,), summing to 1."""
    inverse_temperatures: Float64Array
    """Shape (members,): the factor on each member's scores that calibrates its probabilities."""

    def combine(self, member_scores: Iterable[Float32Array]) -> Float64Array:
        """Average one array of shape (outputs, rows) for each member into shape (labels or targets, rows)."""
        terms = (
            weight * self.target_spec.decode_scores(scores, inverse_temperature)
            for scores, (weight, inverse_temperature) in zip(member_scores, self._coefficients, strict=True)
        )
        return functools.reduce(np.ndarray.__iadd__, terms)

    def combine_row(self, scores: Float32Array) -> Float64Array:
        """Average one row's `scores`, of shape (outputs, members), into shape (labels or targets, 1)."""
        terms = self.target_spec.decode_scores(scores, self._float32_inverse_temperatures) * self.weights
        return np.add.accumulate(terms, axis=1)[:, -1:]  # unlike sum, it adds in the same order as `combine`

    def to_onnx(self, member_scores: "Iterable[OnnxTensor]") -> "OnnxTensor":
        """Add `combine` to the graph, for tensors of shape (rows, outputs)."""
        first_term, *other_terms = (
            self.target_spec.decode_scores_to_onnx(scores.to_float64() * inverse_temperature) * weight
            for scores, (weight, inverse_temperature) in zip(member_scores, self._coefficients, strict=True)
        )
        return first_term.apply("Sum", *other_terms)

    def sample_member(self, is_eligible: np.ndarray, quantile: float) -> tuple[int, np.float32]:
        """Pick one member to stand for all the eligible ones, at `quantile` of their cumulative weight.

        Return its index, and the factor with which its scores approximate their part of the ensemble's scores.
        """
        cumulative_weights = np.where(is_eligible, self.weights, 0).cumsum()
        total_weight = cumulative_weights[-1]
        index = int(cumulative_weights.searchsorted(quantile * total_weight))
        return index, np.float32(total_weight * self.inverse_temperatures[index])

    def validate(self, member_count: int) -> None:
        """Raise ValueError unless there is a weight and an inverse temperature for each member."""
        check_shape("the members' weights", self.weights, (member_count,))
        check_shape("inverse_temperatures", self.inverse_temperatures, (member_count,))

    @functools.cached_property
    def _coefficients(self) -> list[tuple[float, float]]:
        return list(zip(self.weights.tolist(), self.inverse_temperatures.tolist(), strict=True))

    @functools.cached_property
    def _float32_inverse_temperatures(self) -> Float32Array:
        return self.inverse_temperatures.astype(np.float32)
