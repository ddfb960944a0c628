"""The interface of every fitted model."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from cuvee.data.schema.schema import Schema, Table
from cuvee.features.out_of_distribution import OutOfDistributionCounter
from cuvee.model.targets import TargetSpec
from cuvee.utils.arrays import Float64Array

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor


class Model(ABC):
    """An ensemble or a plain network. A `table` argument must already be coerced to `schema`."""

    @property
    @abstractmethod
    def target_spec(self) -> TargetSpec: ...

    @property
    @abstractmethod
    def schema(self) -> Schema: ...

    @abstractmethod
    def predict(
        self, table: Table, n_jobs: int | None = 1, out_of_distribution: OutOfDistributionCounter | None = None
    ) -> Float64Array:
        """Return values of shape (rows, targets), or probabilities of shape (rows, labels)."""

    @abstractmethod
    def validate(self) -> None:
        """Raise ValueError if the components of a loaded model are inconsistent."""

    @abstractmethod
    def to_onnx(self, columns: "dict[str, OnnxTensor]") -> "OnnxTensor":
        """Add `predict` to the graph that has the input tensors `columns`, and return its output."""
