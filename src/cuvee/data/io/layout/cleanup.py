"""Naming of a body's columns, and removal of the rows and columns that are not data, with warnings."""

from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from cuvee.data.io.body import MAX_LISTED_LINE_COUNT, Row, TableBody, format_line_numbers
from cuvee.data.io.layout.header import TableLayout
from cuvee.data.io.layout.names import build_column_names, format_positional_name
from cuvee.data.io.layout.row_types import CONTENT_PATTERN, DATA_ROW, HEADER_ROW, NOTE_ROW, classify_rows
from cuvee.data.io.layout.totals import drop_total_rows
from cuvee.data.io.options import ReadOptions
from cuvee.errors import CuveeError

_ROW_TYPE_DESCRIPTIONS = {HEADER_ROW: "a repeat of the header", NOTE_ROW: "a title or note"}
_MAX_QUOTED_ROW_COUNT = 6
_MAX_EXCERPT_LENGTH = 60


def clean_table(body: TableBody, layout: TableLayout, options: ReadOptions) -> TableBody:
    """Name the columns of a whole table, and drop its repeated headers, notes and totals."""
    return drop_total_rows(clean_chunk(body, layout, options, ends_file=True))


def clean_chunk(body: TableBody, layout: TableLayout, options: ReadOptions, ends_file: bool) -> TableBody:
    """Name the columns of one chunk, and drop its repeated headers, its notes and its empty unnamed columns."""
    warnings = _describe_skipped_rows(layout.skipped_rows)
    columns = body.dataframe.get_columns()
    header_names = layout.column_names
    header_fields = [field.strip() for field in layout.header.values] if layout.header else []
    if header_names and _has_row_names(columns, len(header_names)):
        header_names = ["row", *header_names]
        header_fields = ["", *header_fields]
        warnings.append("The header is one cell short, so the first column is taken as row names, as R writes them.")

    named_body = _name_columns(body, columns, header_names)
    column_indices = [index for index, _ in named_body.source_columns.values()]
    first_index = column_indices[0]
    row_types = classify_rows(
        columns=[columns[index] for index in column_indices],
        header=[_get_field(header_fields, index) for index in column_indices],
        blank_line_counts=body.blank_line_counts,
        is_first_column_typed=first_index < len(layout.is_typed_column) and layout.is_typed_column[first_index],
        ends_file=ends_file,
        is_verbatim=options.is_verbatim,
    )
    data_mask = row_types == DATA_ROW
    warnings += _describe_blank_lines(body, data_mask)
    if data_mask.all():
        return replace(named_body, warnings=warnings + body.warnings)

    for row_type, description in _ROW_TYPE_DESCRIPTIONS.items():
        line_numbers = body.line_numbers[row_types == row_type]
        if len(line_numbers):
            warnings.append(f"{format_line_numbers(line_numbers)}: skipped as {description}.")
    return replace(
        named_body,
        dataframe=named_body.dataframe.filter(data_mask),
        line_numbers=body.line_numbers[data_mask],
        warnings=warnings + body.warnings,
    )


def _has_row_names(columns: list[pl.Series], name_count: int) -> bool:
    """Return whether the first of `columns` holds row names, for which R writes no header field."""
    if name_count != len(columns) - 1:
        return False
    return columns[-1].count() > len(columns[0]) / 2 and columns[0].is_unique().all()


def _name_columns(body: TableBody, columns: list[pl.Series], header_names: list[str]) -> TableBody:
    """Name the `columns` of `body`, drop the unused ones, and set `source_columns`. May rename them in place."""
    names = build_column_names(header_names, len(columns))
    indices = _find_used_columns(columns, names, header_names)
    dataframe = body.dataframe[:, indices] if len(indices) < len(names) else body.dataframe
    dataframe.columns = [names[index] for index in indices]
    source_columns = {
        names[index]: (index, _get_field(header_names, index) if header_names else None) for index in indices
    }
    return replace(body, dataframe=dataframe, source_columns=source_columns)


def _find_used_columns(columns: list[pl.Series], names: list[str], header_names: list[str]) -> list[int]:
    """Return the indices of the `columns` that have a name or a value.

    Without a header, a column is identified by its position, so only trailing empty columns are omitted.
    """
    indices = [
        index
        for index, (column, name) in enumerate(zip(columns, names, strict=True))
        if name != format_positional_name(index) or name in header_names or _has_content(column)
    ]
    if not indices:
        raise CuveeError("The file has no columns.")
    return indices if header_names else list(range(indices[-1] + 1))


def _has_content(column: pl.Series) -> bool:
    """Return whether `column` has a non-empty field. Its first field is tested first, to avoid a full scan."""
    if column.dtype != pl.String or (column[0] or "").strip().isalnum():
        return True
    return column.str.contains(CONTENT_PATTERN).any()


def _get_field(fields: list[str], index: int) -> str:
    return fields[index] if index < len(fields) else ""


def _describe_skipped_rows(rows: list[Row]) -> list[str]:
    """Return warnings that quote the last few skipped `rows`, and list the line numbers of the earlier ones."""
    warnings = []
    if earlier_line_numbers := [row.line_number for row in rows[:-_MAX_QUOTED_ROW_COUNT]]:
        warnings.append(f"{format_line_numbers(earlier_line_numbers)}: skipped above the table.")
    for row in rows[-_MAX_QUOTED_ROW_COUNT:]:
        excerpt = ", ".join(filter(None, map(str.strip, row.values)))[:_MAX_EXCERPT_LENGTH]
        warnings.append(f"Skipped line {row.line_number}, which is not data: {excerpt!r}")
    return warnings


def _describe_blank_lines(body: TableBody, data_mask: NDArray[np.bool_]) -> list[str]:
    """Return a warning about the blank lines above the last data row of `body`, if there are any."""
    end_index = len(data_mask) - int(data_mask[::-1].argmax())
    row_indices = body.blank_line_counts[:end_index].nonzero()[0]
    if not len(row_indices):
        return []
    line_numbers: list[int] = []
    for index in row_indices[:MAX_LISTED_LINE_COUNT]:
        row_line = int(body.line_numbers[index])
        blank_lines = range(row_line - int(body.blank_line_counts[index]), row_line)
        line_numbers += blank_lines[:MAX_LISTED_LINE_COUNT]
    total_count = int(body.blank_line_counts[row_indices].sum())
    return [f"{format_line_numbers(line_numbers, total_count)}: skipped as blank."]
