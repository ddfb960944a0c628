"""Indicator features for the recurring words in a column of numbers or dates, such as "free"."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Self

from cuvee.data.schema.word_indicators import build_onnx_word_indicator, compute_word_indicator
from cuvee.features.transformers.base import Feature, FeatureTransformer, FeatureValues, FitContext
from cuvee.features.transformers.inputs import RowInputs, TransformerInputs

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor


@dataclass(frozen=True)
class WordIndicator(FeatureTransformer):
    """1 in the rows that hold `words[word_index]` of the column's type, and 0 in the others."""

    reads_strings: ClassVar[bool] = True

    column: str
    word_index: int

    @property
    def source_columns(self) -> list[str]:
        return [self.column]

    @property
    def features(self) -> list[Feature]:
        return [Feature(f"word {self.word_index}", self.column)]

    @classmethod
    def propose(cls, context: FitContext) -> list[Self]:
        return [
            cls(name, word_index)
            for name, column_type in context.table.schema.column_types.items()
            for word_index in range(len(column_type.words))
        ]

    def transform(self, inputs: TransformerInputs) -> FeatureValues:
        return [compute_word_indicator(inputs.get_column(self.column), self.word_index)]

    def transform_row(self, row: RowInputs) -> list[float]:
        return [0.0]  # a word needs parsing, so a row that holds one is encoded as a table

    def to_onnx(self, inputs: TransformerInputs) -> "list[OnnxTensor]":
        word = inputs.schema.column_types[self.column].words[self.word_index]
        return [build_onnx_word_indicator(inputs.get_column(self.column), word)]
