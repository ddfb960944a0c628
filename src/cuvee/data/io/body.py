"""The records that the format readers produce, `Row` and `TableBody`, and their column names and line numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from cuvee.utils.arrays import IndexArray

MAX_LISTED_LINE_COUNT = 5
"""A warning lists at most this many line numbers."""


class Row(NamedTuple):
    """One row of a text file or a worksheet, as strings."""

    line_number: int
    """The 1-based line on which the row starts."""
    values: list[str]


@dataclass
class TableBody:
    """Consecutive data rows of a file, without the header."""

    dataframe: pl.DataFrame
    """Strings as written, except in columns that the format types or that were parsed during splitting."""
    line_numbers: IndexArray
    """The 1-based line number of each row."""
    warnings: list[str] = field(default_factory=list)
    format_info: Mapping[str, Any] = field(default_factory=dict)
    """The layout details that `cuvee inspect` reports."""
    blank_line_counts: IndexArray = field(default_factory=lambda: np.empty(0, np.int64))
    """The number of blank lines above each row. Valid only before `layout.cleanup` has dropped rows."""
    decimal: str = "."
    """The decimal mark of the columns that were parsed during splitting."""
    source_columns: dict[str, tuple[int, str | None]] = field(default_factory=dict)
    """Each column's index in the file and its header text, or None with no header. Set by `layout.cleanup`."""

    @staticmethod
    def from_dataframe(dataframe: pl.DataFrame, first_line: int = 1, warnings: list[str] | None = None) -> "TableBody":
        """Build the body for a format that stores column names. The names of `dataframe` are escaped in place."""
        dataframe.columns = [escape_column_name(name) for name in dataframe.columns]
        line_numbers = np.arange(first_line, first_line + len(dataframe))
        return TableBody(dataframe, line_numbers, warnings or [])


def escape_column_name(name: str) -> str:
    """Append an underscore to `name` if polars would interpret it as a wildcard or a regular expression."""
    is_pattern = name == "*" or (name.startswith("^") and name.endswith("$"))
    return f"{name}_" if is_pattern else name


def format_line_numbers(numbers: Sequence[int] | IndexArray, count: int | None = None) -> str:
    """Format line `numbers` as the start of a warning, such as "Lines 2, 3, 4, 5, 6 and 4 more".

    Pass the total number of lines as `count` if `numbers` has only the first few.
    """
    total_count = count or len(numbers)
    noun = "Lines" if total_count > 1 else "Line"
    listed_numbers = ", ".join(map(str, numbers[:MAX_LISTED_LINE_COUNT]))
    if total_count > MAX_LISTED_LINE_COUNT:
        return f"{noun} {listed_numbers} and {total_count - MAX_LISTED_LINE_COUNT:,} more"
    return f"{noun} {listed_numbers}"
