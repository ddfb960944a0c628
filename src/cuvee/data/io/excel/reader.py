"""Reading of a workbook's sheet as a table.

Cell types are no more reliable than the formatting of a text file. The cells are therefore converted to strings, and
go through the same layout and type inference as delimited text.
"""

import datetime
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from cuvee.data.io.body import Row, TableBody, format_line_numbers
from cuvee.data.io.excel.serial_dates import convert_unformatted_dates, restore_truncated_cells
from cuvee.data.io.excel.sheets import Grid, read_sheet
from cuvee.data.io.excel.xlsx_metadata import CellIndices, check_workbook, read_sheet_metadata
from cuvee.data.io.layout.cleanup import clean_table
from cuvee.data.io.layout.header import (
    MAX_COMMENT_HEADER_LINE_COUNT,
    SAMPLE_ROW_COUNT,
    TableLayout,
    infer_layout,
    is_preamble,
)
from cuvee.data.io.options import ReadOptions
from cuvee.data.io.sources import FileContents
from cuvee.data.number_parsing import LONG_INTEGER_THRESHOLD, disambiguate_decimal


def read_workbook(contents: FileContents, options: ReadOptions) -> tuple[TableBody, pl.DataFrame | None]:
    """Read one sheet as strings. If `options.is_verbatim` is set, also return its cells in their original types."""
    check_workbook(contents)
    sheet_name, grid, warnings = read_sheet(contents, options.sheet)
    metadata = read_sheet_metadata(contents, sheet_name)
    warnings += restore_truncated_cells(grid, contents, sheet_name)
    warnings += _clear_uncached_formulas(grid, metadata.uncached_formula_cells)

    rows = [row for row in _format_rows(grid, metadata.percentage_cells) if "".join(row.values).strip()]
    layout = _infer_sheet_layout(rows, options)
    data_rows = [row for row in rows if row.line_number >= layout.first_data_line]
    line_numbers = np.array([row.line_number for row in data_rows])
    if not data_rows:
        return TableBody(pl.DataFrame(), line_numbers), None

    columns = zip(*(row.values for row in data_rows), strict=True)
    body = TableBody(
        dataframe=pl.DataFrame([pl.Series([text or None for text in column], dtype=pl.String) for column in columns]),
        line_numbers=line_numbers,
        warnings=warnings,
        format_info={"sheet": sheet_name, "header_line": layout.header_line},
        blank_line_counts=np.diff(line_numbers, prepend=line_numbers[0] - 1) - 1,
    )
    body = clean_table(body, layout, options)
    body = convert_unformatted_dates(body, grid, metadata.epoch, options)
    return body, _build_typed_dataframe(body, grid) if options.is_verbatim else None


def _clear_uncached_formulas(grid: Grid, formula_cells: CellIndices) -> list[str]:
    """Empty the `formula_cells` of `grid` in place, and return a warning if there are any."""
    if not formula_cells:
        return []
    for row_index, column_index in formula_cells:
        with suppress(IndexError):  # the grid ends at the last cell that has a value
            grid[row_index][column_index] = ""
    line_numbers = sorted({row_index + 1 for row_index, _ in formula_cells})
    return [
        f"{format_line_numbers(line_numbers)}: formulas have no saved value, and are taken as missing."
        " Open the workbook in a spreadsheet and save it."
    ]


def _format_rows(grid: Grid, percentage_cells: CellIndices) -> list[Row]:
    """Convert `grid` to rows of strings. A number in `percentage_cells`, such as 0.81, becomes `81%`."""
    rows = [Row(line_number, [_format_cell(cell) for cell in cells]) for line_number, cells in enumerate(grid, start=1)]
    for row_index, column_index in percentage_cells:
        with suppress(IndexError):  # an empty cell outside the grid may have a format too
            cell = grid[row_index][column_index]
            if type(cell) in (int, float):
                percentage = Decimal(repr(cell)).scaleb(2)
                rows[row_index].values[column_index] = disambiguate_decimal(f"{percentage:f}") + "%"
    return rows


def _format_cell(cell: Any) -> str:
    return disambiguate_decimal(repr(cell).removesuffix(".0")) if isinstance(cell, float) else str(cell)


def _infer_sheet_layout(rows: list[Row], options: ReadOptions) -> TableLayout:
    """Infer the layout from a sample of `rows` that includes the end of any preamble, which may contain the header."""
    table_indices = (
        index for index, row in enumerate(rows) if not is_preamble(row.line_number, row.values[0], options.header)
    )
    sample_start = max(next(table_indices, 0) - MAX_COMMENT_HEADER_LINE_COUNT, 0)
    layout = infer_layout(rows[sample_start : sample_start + SAMPLE_ROW_COUNT], options)
    return replace(layout, skipped_rows=rows[:sample_start] + layout.skipped_rows)


def _build_typed_dataframe(body: TableBody, grid: Grid) -> pl.DataFrame:
    """Return the cells of `grid` that `body` contains, in their original types."""
    rows = [grid[line_number - 1] for line_number in body.line_numbers]
    return pl.DataFrame(
        [
            _build_typed_series(name, [row[column_index] for row in rows])
            for name, (column_index, _) in body.source_columns.items()
        ]
    )


def _build_typed_series(name: str, cells: list[Any]) -> pl.Series:
    """Build a series of the common type of `cells`, or of objects if there is none. Integral floats are integers."""
    narrowed_cells = (
        int(cell) if type(cell) is float and cell.is_integer() and abs(cell) < LONG_INTEGER_THRESHOLD else cell
        for cell in cells
    )
    values = [None if cell == "" else cell for cell in narrowed_cells]
    value_types = set(map(type, values)) - {type(None)}
    if len(value_types) < 2 or value_types == {int, float}:
        return pl.Series(name, values, pl.Float64 if float in value_types else None)
    if value_types == {datetime.date, datetime.datetime}:
        return pl.Series(name, values, pl.Datetime("us"), strict=False)
    return pl.Series(name, values, pl.Object)
