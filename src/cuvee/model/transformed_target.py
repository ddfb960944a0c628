"""A regression that was trained on a function of its target, presented in the target's original units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from cuvee.data.schema.schema import Schema, Table
from cuvee.errors import CuveeError
from cuvee.features.out_of_distribution import OutOfDistributionCounter
from cuvee.model.base import Model
from cuvee.model.targets import TargetSpec
from cuvee.utils.arrays import Float64Array

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor


@dataclass(frozen=True)
class TransformedTargetModel(Model):
    """A wrapper for evaluation. It cannot be saved or exported, because `inverse_transform` is code."""

    wrapped_model: Model
    inverse_transform: Callable[[Float64Array], Float64Array]
    """Converts shape (rows, targets, ...) to the original units."""
    target_names: list[str]

    @property
    def target_spec(self) -> TargetSpec:
        target_spec = self.wrapped_model.target_spec
        if len(self.target_names) != len(target_spec.names):
            return target_spec
        return replace(target_spec, names=self.target_names)

    @property
    def schema(self) -> Schema:
        return self.wrapped_model.schema

    def predict(
        self, table: Table, n_jobs: int | None = 1, out_of_distribution: OutOfDistributionCounter | None = None
    ) -> Float64Array:
        return self.inverse_transform(self.wrapped_model.predict(table, n_jobs, out_of_distribution))

    def validate(self) -> None:
        self.wrapped_model.validate()

    def to_onnx(self, columns: "dict[str, OnnxTensor]") -> "OnnxTensor":
        raise CuveeError("A model with a transformed target cannot be exported to ONNX. Export the inner regressor.")
