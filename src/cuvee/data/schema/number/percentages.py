"""Percentages at prediction, where 81%, 81 and 0.81 may all be meant as the same value."""

import math
from dataclasses import replace

import numpy as np

from cuvee.data.column import NumericColumn
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.number.units import compute_typical_magnitude
from cuvee.data.schema.scan import StringScan
from cuvee.errors import CuveeError

_MIN_EVIDENCE_VALUE_COUNT = 5  # fewer values do not show that a column is 100 times too large or too small
_MAX_SIMILAR_MAGNITUDE_RATIO = 3
_FRACTION_DECIMAL_COUNT = 12  # rounding to it removes the floating-point error of a division by 100


def check_plain_percentages(name: str, column: NumericColumn, training_magnitude: float, context: ParseContext) -> None:
    """Check a `column` without percent signs that had them in training, at a typical `training_magnitude`.

    Raise CuveeError if enough values have the magnitude of fractions, and warn if they are merely below 1.
    """
    magnitude = compute_typical_magnitude(column.values, _MIN_EVIDENCE_VALUE_COUNT)
    if _is_similar_magnitude(100 * magnitude, training_magnitude):
        raise CuveeError(
            f"Column {name!r} held percentages in training, such as {training_magnitude:g}%, but here it seems to hold"
            " fractions. Multiply them by 100 or, if they are percentages, write them with a % sign."
        )
    is_below_one = 0 < compute_typical_magnitude(column.values) < 1
    if is_below_one and training_magnitude > _MAX_SIMILAR_MAGNITUDE_RATIO:
        context.on_warning(f"Column {name!r} held percentages in training, so 0.5 is read as 0.5%, not as a half.")


def scale_percentages(
    name: str,
    column: NumericColumn,
    scan: StringScan,
    training_unit: str | None,
    training_magnitude: float,
    context: ParseContext,
) -> NumericColumn:
    """Divide each value that has a percent sign by 100, if the column held fractions in training.

    Warn if the opposite choice would have matched `training_magnitude`.
    """
    percent_mask = np.array([number is not None and number.unit == "%" for number in scan.parsed_values], bool)
    if not percent_mask.any():
        return column
    row_indices = scan.fallback_row_indices[percent_mask[scan.fallback_column.codes]]
    # A model with no record of its unit read a workbook's percentages as fractions, and a text file's as written.
    has_fraction_scale = 0 < training_magnitude <= 1 and (
        training_unit is not None or context.source_info.format == "Excel"
    )
    values = column.values.copy()
    if has_fraction_scale:
        values[row_indices] = np.round(values[row_indices] / 100, _FRACTION_DECIMAL_COUNT)
    magnitude = compute_typical_magnitude(values[row_indices], _MIN_EVIDENCE_VALUE_COUNT)
    alternative_factor = 100 if has_fraction_scale else 0.01
    if _is_similar_magnitude(alternative_factor * magnitude, training_magnitude):
        context.on_warning(
            f"Column {name!r} held plain numbers of about {training_magnitude:g} in training, so 50% is read as"
            f" {0.5 if has_fraction_scale else 50}. Its percentages are far from that size; check their unit."
        )
    return replace(column, data=values)


def _is_similar_magnitude(first: float, second: float) -> bool:
    if first <= 0 or second <= 0:
        return False
    return abs(math.log(first) - math.log(second)) < math.log(_MAX_SIMILAR_MAGNITUDE_RATIO)
