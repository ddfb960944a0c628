"""The difference, ratio or product of two numeric columns."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from cuvee.data.schema.schema import Schema
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.transformers.base import Feature, FeatureTransformer, FeatureValues, check_numeric_sources
from cuvee.features.transformers.inputs import TransformerInputs
from cuvee.utils.arrays import Float64Array
from cuvee.utils.invariants import check_invariant

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor


class _Operation(NamedTuple):
    ufunc: np.ufunc
    onnx_operator: str


ARITHMETIC_OPERATIONS = {
    "-": _Operation(np.subtract, "Sub"),
    "/": _Operation(np.divide, "Div"),
    "*": _Operation(np.multiply, "Mul"),
}
_MAX_RESULT = 1e150  # a larger magnitude counts as missing
_FRACTION_LIMITS = (-1.0, 2.0)  # of one operand's part of an attribution, which is unbounded where the two cancel


def apply_operation(first: Any, operation: str, second: Any) -> Float64Array:
    """Apply `operation` elementwise in float64. A result that is huge or not finite, such as x / 0, becomes NaN."""
    with np.errstate(all="ignore"):
        result = ARITHMETIC_OPERATIONS[operation].ufunc(first, second, dtype=np.float64)
    return np.where(np.abs(result) < _MAX_RESULT, result, np.nan)


@dataclass(frozen=True)
class ArithmeticFeature(FeatureTransformer):
    """One of `ARITHMETIC_OPERATIONS` on two columns of numbers or dates."""

    first_column: str
    operation: str
    second_column: str

    @property
    def source_columns(self) -> list[str]:
        return [self.first_column, self.second_column]

    @property
    def features(self) -> list[Feature]:
        return [Feature(f"{self.first_column} {self.operation} {self.second_column}")]

    def transform(self, inputs: TransformerInputs) -> FeatureValues:
        first = inputs.get_numbers(self.first_column)
        second = inputs.get_numbers(self.second_column)
        return [apply_operation(first, self.operation, second)]

    def to_onnx(self, inputs: TransformerInputs) -> "list[OnnxTensor]":
        first = inputs.get_numbers(self.first_column)
        second = inputs.get_numbers(self.second_column)
        result = first.apply(ARITHMETIC_OPERATIONS[self.operation].onnx_operator, second)
        is_valid = result.apply("Abs").apply("Less", _MAX_RESULT)
        return [is_valid.apply("Where", result, np.nan)]

    def distribute_attributions(
        self, attributions: Float64Array, inputs: TransformerInputs, reference: TransformerInputs
    ) -> Iterable[tuple[str, Float64Array]]:
        """Divide the attribution by the operands' Shapley values. If one operand is missing, it gets all of it."""
        first, second = map(inputs.get_numbers, self.source_columns)
        first_reference, second_reference = map(reference.get_numbers, self.source_columns)
        with_both = apply_operation(first, self.operation, second)
        with_first = apply_operation(first, self.operation, second_reference)
        with_second = apply_operation(first_reference, self.operation, second)
        with_neither = apply_operation(first_reference, self.operation, second_reference)
        with np.errstate(all="ignore"):
            fraction = 0.5 + (with_first - with_second) / (2 * (with_both - with_neither))
        fraction_if_undefined = np.where(np.isnan(first) == np.isnan(second), 0.5, np.isnan(first))
        fraction = np.where(np.isnan(fraction), fraction_if_undefined, fraction.clip(*_FRACTION_LIMITS))
        total = attributions[:, 0]
        return (self.first_column, total * fraction), (self.second_column, total * (1 - fraction))

    def validate(self, schema: Schema, category_encoders: Mapping[str, CategoryEncoder]) -> None:
        check_numeric_sources(self, schema)
        check_invariant(
            self.operation in ARITHMETIC_OPERATIONS,
            f"operation is {self.operation!a}; expected one of {list(ARITHMETIC_OPERATIONS)}",
        )
