"""Numbers with a qualifier: a limit such as <0.5, a footnote mark, or a statistical flag such as the p of "4.5 p"."""

import numpy as np

from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.scan import StringScan

_QUALIFIER_DESCRIPTIONS = {
    "<": "as half the limit",
    ">": "as the limit",
    "0": "as zero",
    "*": "without their footnote marks",
}
_STATISTICAL_FLAGS = frozenset((*"acefjpru", "be", "bp", "ep"))  # provisional, estimated and so on
_MAX_FLAGGED_FRACTION = 0.75  # a letter on more of the rows is a unit
_MAX_SCALE_VALUE_COUNT = 8


def convert_flags_to_qualifiers(scan: StringScan) -> None:
    """Treat a letter such as p as a footnote mark, not as a unit, if enough of the numbers in `scan` lack one."""
    flagged_row_count = sum(
        row_count for number, row_count in scan.get_parsed_counts() if number.unit in _STATISTICAL_FLAGS
    )
    if 0 < flagged_row_count < _MAX_FLAGGED_FRACTION * scan.count_parsed_rows():
        scan.parsed_values = [
            number._replace(unit="", qualifier="*") if number and number.unit in _STATISTICAL_FLAGS else number
            for number in scan.parsed_values
        ]


def are_qualifiers_categories(scan: StringScan) -> bool:
    """Return whether `scan` has qualified numbers beside only a few distinct integers, as in <1, 1, 2, >2."""
    numbers = [number for number, _ in scan.get_parsed_counts()]
    if not any(number.qualifier for number in numbers):
        return False
    exact_values = {number.to_float(".") or 0.0 for number in numbers if not number.qualifier}
    bulk_values = np.unique(scan.values[np.isfinite(scan.values)])
    exact_values.update(bulk_values[: _MAX_SCALE_VALUE_COUNT + 1].tolist())  # enough to exceed the limit
    return len(exact_values) <= _MAX_SCALE_VALUE_COUNT and all(value.is_integer() for value in exact_values)


def warn_of_qualifiers(name: str, scan: StringScan, context: ParseContext) -> None:
    """Emit one warning for each qualifier in column `name`, which states how such values are parsed."""
    text_by_qualifier = {
        number.qualifier: text
        for text, number in zip(scan.fallback_column.categories, scan.parsed_values, strict=True)
        if number is not None
    }
    for qualifier, description in _QUALIFIER_DESCRIPTIONS.items():
        if qualifier in text_by_qualifier:
            example = text_by_qualifier[qualifier].strip()
            context.on_warning(f"Column {name!r}: values such as {example!r} are read {description}.")
