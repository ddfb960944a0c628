"""The features that a column type defines: a number's value, or a date's timestamp and calendar cycles."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from cuvee.data.schema.schema import Schema
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.transformers.base import Feature, FeatureTransformer, FeatureValues, FitContext
from cuvee.features.transformers.inputs import RowInputs, TransformerInputs
from cuvee.utils.invariants import check_invariant

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_VALUE = "value"
_TIMESTAMP = "trend"


@dataclass(frozen=True)
class ColumnFeature(FeatureTransformer):
    """The feature `name`, one of the column type's `all_feature_names`, of one column."""

    column: str
    name: str

    @property
    def source_columns(self) -> list[str]:
        return [self.column]

    @property
    def features(self) -> list[Feature]:
        has_training_range = self.name in (_VALUE, _TIMESTAMP)
        return [Feature(self.name, self.column, has_training_range, is_timestamp=self.name == _TIMESTAMP)]

    @classmethod
    def propose(cls, context: FitContext) -> list[Self]:
        proposals = []
        for column_name, column in context.table.columns.items():
            column_type = context.table.schema.column_types[column_name]
            if column_name in context.monotonic_columns:
                # Calendar cycles rise and fall, so a constrained date has only its timestamp.
                names = [name for name in column_type.all_feature_names if name in (_VALUE, _TIMESTAMP)]
            else:
                names = column_type.select_feature_names(column, context.drop_date_trend)
            proposals += [cls(column_name, name) for name in names]
        return proposals

    def transform(self, inputs: TransformerInputs) -> FeatureValues:
        column_type = inputs.schema.column_types[self.column]
        return [column_type.compute_feature(inputs.get_numbers(self.column), self.name)]

    def transform_row(self, row: RowInputs) -> tuple[float, ...]:
        if self.name == _VALUE:
            return (row.values[self.column],)
        return tuple(super().transform_row(row))

    def to_onnx(self, inputs: TransformerInputs) -> "list[OnnxTensor]":
        column_type = inputs.schema.column_types[self.column]
        return [column_type.build_onnx_feature(inputs.get_numbers(self.column), self.name)]

    def validate(self, schema: Schema, category_encoders: Mapping[str, CategoryEncoder]) -> None:
        super().validate(schema, category_encoders)
        names = schema.column_types[self.column].all_feature_names
        check_invariant(self.name in names, f"column {self.column!a} has no feature {self.name!a}; expected {names}")
