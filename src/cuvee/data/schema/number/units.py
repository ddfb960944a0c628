"""The consistency of the units in a numeric column, within it and with training. The unit "" is a plain number."""

import re
from collections import Counter
from collections.abc import Collection
from typing import Any

import numpy as np

from cuvee.data.number_parsing import BOOLEAN_UNIT, DURATION_UNIT, is_currency
from cuvee.data.schema.scan import StringScan, compute_max_error_count
from cuvee.errors import CuveeError, MessageCallback

_MULTIPLIER_PATTERN = re.compile(r"k|M|b|bn|.*[$€£¥₹](k|m|M|b|bn)")
_MAX_LISTED_UNIT_COUNT = 3
_POSITIVE_FINITE_BOUNDS = np.array([5e-324, np.inf])  # the first is the smallest positive float64
_MAX_TYPICAL_MAGNITUDE = 1e308  # rounding up from here would overflow


def count_units(scan: StringScan) -> Counter[str]:
    """Return the row count of each unit in `scan`.

    A plain zero is compatible with any unit, so it is not counted. Nor are the rows that were parsed in bulk, unless
    some row has a unit.
    """
    row_counts: Counter[str] = Counter()
    for number, row_count in scan.get_parsed_counts():
        row_counts[number.unit] += row_count if number.unit or number.multiplier else 0
    row_counts = +row_counts  # unary plus removes the counts of zero
    if row_counts.keys() - {""}:
        row_counts[""] += int(np.count_nonzero(np.isfinite(scan.values) & (scan.values != 0)))
    return +row_counts


def find_dominant_unit(row_counts: Counter[str]) -> str | None:
    """Return the unit of nearly all the rows in `row_counts`, or None if the units are mixed."""
    explicit_unit_counts = Counter({unit: row_count for unit, row_count in row_counts.items() if unit})
    if not explicit_unit_counts:
        return ""
    unit, row_count = explicit_unit_counts.most_common(1)[0]
    plain_row_count = row_counts[""]
    if is_currency(unit):  # a currency sign is often omitted
        row_count += plain_row_count
    elif plain_row_count > row_count:
        unit = ""
        row_count = plain_row_count
    # A multiplier is never implied: beside 1.2k, a plain 850 is not 850k.
    max_error_count = 0 if _MULTIPLIER_PATTERN.fullmatch(unit) else compute_max_error_count(row_count)
    return unit if row_counts.total() - row_count <= max_error_count else None


def check_units(
    name: str,
    row_counts: Counter[str],
    training_unit: str | None,
    minority_units: Collection[str],
    on_warning: MessageCallback,
) -> None:
    """Raise CuveeError if the units of column `name`, counted in `row_counts`, contradict `training_unit`.

    Values in one of `minority_units` were missing in training, and are accepted while they are a minority. Where
    training had plain numbers, one consistent unit causes only a warning.
    """
    for unit in minority_units:
        if row_counts[unit] > row_counts.total() / 2:
            raise make_unit_mismatch_error(name, training_unit or "", unit)
    accepted_units = {training_unit, *minority_units} if training_unit else {"%", BOOLEAN_UNIT, *minority_units}
    new_units = [unit for unit in row_counts if unit and unit not in accepted_units]
    if not new_units:
        return
    if training_unit:
        raise make_unit_mismatch_error(name, training_unit, new_units[0])
    if find_dominant_unit(row_counts) is None:
        raise CuveeError(f"Column {name!r} held plain numbers in training, but mixes {format_units(row_counts)} here.")
    if training_unit is not None:
        on_warning(
            f"Column {name!r} held plain numbers in training, and has values in {_format_unit(new_units[0])} here."
            " Check that they agree."
        )


def make_unit_mismatch_error(name: str, training_unit: str, input_unit: str) -> CuveeError:
    return CuveeError(
        f"Column {name!r} was in {_format_unit(training_unit)} in training,"
        f" but has values in {_format_unit(input_unit)} here. Convert them."
    )


def format_units(row_counts: Counter[str]) -> str:
    """Return the most frequent units in `row_counts` as a phrase for a message."""
    return " and ".join(_format_unit(unit) for unit, _ in row_counts.most_common(_MAX_LISTED_UNIT_COUNT))


def _format_unit(unit: str) -> str:
    if not unit:
        return "plain numbers"
    return unit if unit in (DURATION_UNIT, BOOLEAN_UNIT) else repr(unit)


def compute_typical_magnitude(values: Any, min_value_count: int = 1) -> float:
    """Return the upper quartile of the finite, nonzero magnitudes in `values`, rounded to one significant digit.

    Return 0 if there are fewer than `min_value_count` such values.
    """
    magnitudes = np.abs(values)
    magnitudes.sort()
    start, end = magnitudes.searchsorted(_POSITIVE_FINITE_BOUNDS).tolist()
    value_count = end - start
    if value_count < min_value_count:
        return 0.0
    upper_quartile = magnitudes.item(start + 3 * value_count // 4)
    return min(float(f"{upper_quartile:.0e}"), _MAX_TYPICAL_MAGNITUDE)
