"""The interface of an ensemble's member."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.errors import CuveeError
from cuvee.features.encoder import TableEncoder
from cuvee.utils.arrays import Float32Array

if TYPE_CHECKING:
    from cuvee.features.onnx_encoder import EncodedInputs
    from cuvee.utils.onnx_builder import OnnxTensor


class Member(ABC):
    """A function from encoded rows to scores, which the target spec decodes to values or probabilities."""

    learner_name: ClassVar[str] = "other"
    """The name of its learner."""

    @abstractmethod
    def predict_scores(self, data: ArrayDataset) -> Float32Array:
        """Return scores of shape (outputs, rows). This must be thread-safe."""

    @classmethod
    def build_row_scorer(cls, members: Sequence[Self], row: ArrayDataset) -> Callable[[], Float32Array]:
        """Return a function, for one thread, that scores the current contents of `row` as shape (members, outputs)."""
        return lambda: np.array([member.predict_scores(row)[:, 0] for member in members])

    def compute_attributions(self, data: ArrayDataset, reference: ArrayDataset) -> Float32Array:
        """Divide the scores' difference from those of the one `reference` row among the inputs.

        The result has shape (outputs, dense inputs and then categorical columns, rows).
        """
        raise CuveeError(f"A {type(self).__name__} cannot explain its predictions.")

    @abstractmethod
    def validate(self, encoder: TableEncoder, output_count: int) -> None:
        """Raise ValueError if a loaded member is inconsistent with `encoder` or `output_count`."""

    @abstractmethod
    def to_onnx(self, inputs: "EncodedInputs") -> "OnnxTensor":
        """Add `predict_scores` to the graph, and return shape (rows, outputs)."""
