"""Conversion of normalized rows to a dataframe with polars, which also parses columns of plain numbers and dates."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple, TypeAlias, cast

import polars as pl

from cuvee.data.io.body import Row
from cuvee.data.io.delimited.row_scanner import RowBatch
from cuvee.data.io.layout.header import TableLayout
from cuvee.data.missing_values import DEFAULT_MISSING_MARKERS
from cuvee.data.number_parsing import LONG_INTEGER_THRESHOLD

_Dtype: TypeAlias = type[pl.DataType]

_ISO_DATES = re.compile(rb"(\d{4}-\d\d-\d\d\n)+")
_UNAMBIGUOUS_FRACTION_BY_DECIMAL = {
    decimal: re.compile(rb"\%b(\d{1,2}|\d{4,})[\neE]|(^|[\n-])0\%b\d" % (decimal.encode(), decimal.encode()))
    for decimal in ".,"
}
"""A number that proves the decimal mark. 1.234 does not, because it might be 1234."""
_MIN_EPOCH_DAY = -354_285
"""The start of the year 1000, in days from 1970. An earlier date is a misread two-digit year."""
_MISSING_MARKERS = frozenset(DEFAULT_MISSING_MARKERS)


class _ColumnSample(NamedTuple):
    """The distinct non-missing values of one column in the sample rows."""

    text: bytes
    """The values, each followed by a line feed."""
    symbols: bytes
    """`text` without its digits, hyphens and line feeds."""

    def has_only_number_symbols(self, decimal: str) -> bool:
        """Return whether each of `symbols` is the `decimal` mark or part of an exponent."""
        return not self.symbols.strip(f"{decimal}eE+".encode())


class ChunkParser:
    """Parses the chunks of one file with the dtypes that its first rows suggest.

    Attributes
    ----------
    decimal : the decimal mark of the columns that are parsed as floats
    header : a synthetic header line, with which each chunk must start. polars takes the width from the first line, and
        might mistake the first bytes of a data row for the signature of a compressed file.
    """

    def __init__(self, sample: list[Row], layout: TableLayout, separator: str, decimal: str | None) -> None:
        """Infer the dtypes from `sample`. If it is empty, every field stays a string, exactly as written.

        Floats are parsed only if `sample` proves one decimal mark, and the user's `decimal` is None or agrees.
        """
        self._separator = separator
        columns = _sample_columns(sample, layout)
        decimal_marks = _find_decimal_marks(columns)
        self._has_fractions = len(decimal_marks) == 1 and (decimal is None or decimal in decimal_marks)
        self.decimal = decimal_marks[0] if self._has_fractions else "."
        self._dtypes = [self._infer_dtype(column) for column in columns]
        self._dtypes += [pl.String] * (layout.width - len(columns))
        self._column_names = [f"c{index}" for index in range(layout.width)]
        self.header = f"{separator.join(self._column_names)}\n".encode()

    def _infer_dtype(self, column: _ColumnSample) -> _Dtype:
        """Return Date, Float64 or Int64 if each value of `column` is in plain notation, or else String."""
        text = column.text
        if not column.symbols and _ISO_DATES.fullmatch(text):
            return pl.Date
        if not text or b"-\n" in text or not column.has_only_number_symbols(self.decimal):
            return pl.String
        unsigned_text = text.replace(b"\n-", b"").replace(b"e-", b"").replace(b"E-", b"")[1:]
        if b"-" in unsigned_text:
            return pl.String
        if column.symbols:
            return pl.Float64 if self._has_fractions and self.decimal.encode() in column.symbols else pl.String
        if self._has_fractions and text == b"0\n":  # Zeros alone are no evidence of an integer column.
            return pl.Float64
        return pl.Int64

    def parse_rows(self, rows: RowBatch) -> pl.DataFrame:
        """Parse `rows`, whose data starts with `header`.

        If a value does not fit its inferred dtype, retry with dtypes that allow for the two common causes: a note in
        the first column, and a fraction in an integer column. If that fails too, read every column as strings.
        """
        inferred_dtypes = tuple(
            pl.String if index in rows.string_column_indices else dtype for index, dtype in enumerate(self._dtypes)
        )
        integer_fallback: _Dtype = pl.Float64 if self._has_fractions else pl.String
        relaxed_dtypes: tuple[_Dtype, ...] = (
            pl.String,
            *(integer_fallback if dtype is pl.Int64 else dtype for dtype in inferred_dtypes[1:]),
        )
        string_dtypes = (pl.String,) * len(inferred_dtypes)
        attempts = [inferred_dtypes] if relaxed_dtypes == inferred_dtypes else [inferred_dtypes, relaxed_dtypes]
        for dtypes in attempts:
            if dtypes == string_dtypes:
                break
            try:
                dataframe = self._read_csv(rows.data, dtypes, null_values=list(DEFAULT_MISSING_MARKERS))
            except pl.exceptions.PolarsError:
                continue
            if _is_lossless(dataframe):
                return dataframe
        return self._read_csv(rows.data, string_dtypes, null_values=[""])

    def _read_csv(self, data: bytes, dtypes: Sequence[_Dtype], null_values: list[str]) -> pl.DataFrame:
        return pl.read_csv(
            data,
            separator=self._separator,
            schema=dict(zip(self._column_names, dtypes, strict=True)),
            null_values=null_values,
            decimal_comma=self.decimal == "," and pl.Float64 in dtypes,
            truncate_ragged_lines=True,
        )


def _sample_columns(sample: list[Row], layout: TableLayout) -> list[_ColumnSample]:
    """Collect the values of each column in the data rows of `sample`."""
    data_rows = [row.values for row in sample if row.line_number >= layout.first_data_line]
    columns = []
    for fields in list(zip_longest(*data_rows, fillvalue=""))[: layout.width]:
        values = set(fields) - _MISSING_MARKERS
        text = "\n".join([*values, ""]).encode()
        columns.append(_ColumnSample(text, text.translate(None, delete=b"0123456789\n-")))
    return columns


def _find_decimal_marks(columns: list[_ColumnSample]) -> list[str]:
    """Return the decimal marks that a numeric column among `columns` uses unambiguously."""
    return [
        decimal
        for decimal, pattern in _UNAMBIGUOUS_FRACTION_BY_DECIMAL.items()
        if any(
            column.symbols and column.has_only_number_symbols(decimal) and pattern.search(column.text)
            for column in columns
        )
    ]


def _is_lossless(dataframe: pl.DataFrame) -> bool:
    """Return whether parsing has rounded no long integer code and misread no two-digit year."""
    for column in dataframe.get_columns():
        dtype = column.dtype
        if isinstance(dtype, pl.Float64) and cast(float, column.max() or 0) >= LONG_INTEGER_THRESHOLD:
            return False
        if isinstance(dtype, pl.Date) and cast(int, column.to_physical().min() or 0) < _MIN_EPOCH_DAY:
            return False
    return True
