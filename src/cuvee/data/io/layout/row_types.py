"""Classification of the rows below the header as data, repeated headers or notes."""

import re
from collections.abc import Iterable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cuvee.data.io.layout.row_sample import is_typed_value
from cuvee.data.missing_values import is_missing_marker
from cuvee.utils.arrays import IndexArray

DATA_ROW = 0
HEADER_ROW = 1
NOTE_ROW = 2
CONTENT_PATTERN = r"[^\s,;]"
"""A field that does not contain this pattern counts as empty."""
_FOOTNOTE = re.compile(r"```|(sources?|notes?|quelle|nb)\s?:|\*+\s?\w", re.IGNORECASE)


def classify_rows(
    columns: list[pl.Series],
    header: list[str],
    blank_line_counts: IndexArray,
    *,
    is_first_column_typed: bool,
    ends_file: bool,
    is_verbatim: bool,
) -> NDArray[np.int8]:
    """Return `DATA_ROW`, `HEADER_ROW` or `NOTE_ROW` for each row of `columns`.

    Parameters
    ----------
    header : the stripped header field of each column, or ""
    blank_line_counts : the number of blank lines above each row
    is_first_column_typed : whether the first column holds numbers or dates
    ends_file : whether these are the file's last rows, which may include a footer
    is_verbatim : whether sparse rows must be preserved, so that text in a typed column is not enough to mark a note
    """
    row_types = np.full(len(blank_line_counts), DATA_ROW, np.int8)
    is_text_unexpected = is_first_column_typed and not is_verbatim
    # Each row from `footer_start` on is a repeated header, or has only text in its first field.
    footer_start = len(row_types) if ends_file else -1
    footer_sentence_indices: list[int] = []
    for index, first_field, repeats_header in _find_candidate_rows(columns, header):
        text = (first_field or "").strip()
        is_in_footer = index + 1 == footer_start
        is_above_header = HEADER_ROW in row_types[index + 1 : index + 2]
        if repeats_header:
            row_types[index] = HEADER_ROW
        elif is_missing_marker(text) or is_typed_value(text) or len(columns) < 2:
            continue
        elif _is_note(text, len(columns), is_in_footer, is_misplaced=is_above_header or is_text_unexpected):
            row_types[index] = NOTE_ROW
        elif is_in_footer and " " in text:
            footer_sentence_indices.append(index)
        else:
            continue
        if is_in_footer:
            footer_start = index
            if blank_line_counts[index]:  # Sentences below the table are notes if a blank line precedes them.
                row_types[footer_sentence_indices] = NOTE_ROW
    return row_types


def _find_candidate_rows(columns: list[pl.Series], header: list[str]) -> Iterable[tuple[int, str | None, bool]]:
    """Find the rows that repeat `header` or are empty after their first field.

    Return the index, the first field and whether it repeats `header` for each such row, the last row first.
    """
    parsed_columns = [column for column in columns if column.dtype != pl.String]
    if columns[0].dtype != pl.String or any(not column.null_count() for column in parsed_columns):
        return []
    # The columns are renamed, because polars might interpret a name as a pattern.
    dataframe = pl.DataFrame([column.alias(str(index)) for index, column in enumerate(columns)])
    content_tests = [_build_content_test(column) for column in dataframe.get_columns()]
    header_tests = []
    if not parsed_columns:
        header_tests = [
            pl.col(str(index)).str.strip_chars().eq_missing(name) for index, name in enumerate(header) if name
        ]
    header_tests = header_tests or [pl.lit(False)]

    # Two fields prove that a typical row is data, which avoids testing the remaining columns.
    has_second_field = content_tests[1] if len(content_tests) > 1 else content_tests[0]
    rows = dataframe.with_row_index("row_index").filter(~has_second_field | header_tests[0])
    if rows.is_empty():
        return []
    results = rows.select(
        "row_index",
        first_field="0",
        repeats_header=pl.all_horizontal(header_tests),
        is_sparse=~pl.any_horizontal(False, *content_tests[1:]),
    )
    return results.filter(pl.col("repeats_header") | pl.col("is_sparse")).drop("is_sparse").reverse().iter_rows()


def _build_content_test(column: pl.Series) -> pl.Expr:
    """Return an expression that is true where `column` is not empty."""
    if column.dtype == pl.String:
        return pl.col(column.name).str.contains(CONTENT_PATTERN).fill_null(False)
    return pl.col(column.name).is_not_null()


def _is_note(text: str, column_count: int, is_in_footer: bool, is_misplaced: bool) -> bool:
    """Return whether a row whose only value is `text`, in its first field, is a note and not a sparse record.

    `is_misplaced` is true if the row precedes a repeated header, as a title does, or if its column is typed.
    """
    if text.startswith("# ") or (is_in_footer and _FOOTNOTE.match(text)):
        return True
    return is_misplaced and (column_count > 2 or text.startswith("#"))
