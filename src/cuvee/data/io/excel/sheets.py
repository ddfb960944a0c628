"""Selection of a workbook's sheet, and reading of its cells with calamine."""

from typing import Any, TypeAlias

from cuvee.data.io.sources import FileContents, open_binary
from cuvee.errors import CuveeError
from cuvee.utils.option_names import format_option

Grid: TypeAlias = list[list[Any]]
"""The cell values of a sheet by row and column, starting at A1. An empty cell is ""."""
_MergedRange: TypeAlias = tuple[tuple[int, int], tuple[int, int]]
"""The row and column indices of the top left and the bottom right cell."""

_TYPED_CELL_BONUS = 4
"""A cell that is not a string counts as this many more cells in a sheet's size, so that data outranks notes."""
_MIN_SIZE_RATIO = 5
"""The selection is ambiguous if a second sheet is within this factor of the largest."""


def read_sheet(contents: FileContents, requested_sheet: str | int | None) -> tuple[str, Grid, list[str]]:
    """Return the name and the cells of one worksheet, and any warnings.

    `requested_sheet` is a name or a number from 1. If it is None, read the largest visible sheet, and warn about
    the sheets that are skipped.
    """
    import python_calamine as calamine

    try:
        with open_binary(contents) as file:
            workbook = calamine.load_workbook(file)
        worksheets = [sheet for sheet in workbook.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        names = [sheet.name for sheet in worksheets]
        if requested_sheet is None:
            visible_names = [sheet.name for sheet in worksheets if sheet.visible == calamine.SheetVisibleEnum.Visible]
            candidate_names = visible_names or names
        else:
            candidate_names = [_resolve_sheet_name(requested_sheet, names)]
        sheets = {name: _load_sheet(workbook, name) for name in candidate_names}
        grids = {name: _read_grid(sheet) for name, (sheet, _) in sheets.items()}
    except calamine.CalamineError as error:
        raise CuveeError(
            f"Cannot open the file as an Excel workbook ({error}). Unpack it, or save it again as .xlsx or CSV."
        ) from None

    selected_name = _select_largest_sheet(grids)
    _, merged_ranges = sheets[selected_name]
    _fill_merged_cells(grids[selected_name], merged_ranges)
    warnings = _describe_skipped_sheets(selected_name, names, grids) if requested_sheet is None else []
    return selected_name, grids[selected_name], warnings


def _resolve_sheet_name(requested_sheet: str | int, names: list[str]) -> str:
    """Return the element of `names` that equals `requested_sheet` or, failing that, has it as its number from 1."""
    if requested_sheet in names:
        return str(requested_sheet)
    names_by_number = {str(number): name for number, name in enumerate(names, start=1)}
    if (name := names_by_number.get(str(requested_sheet))) is None:
        raise CuveeError(
            f"{format_option('sheet')}: there is no sheet {requested_sheet!r}."
            f" The sheets are {', '.join(map(repr, names))}."
        )
    return name


def _load_sheet(workbook: Any, name: str) -> tuple[Any, list[_MergedRange]]:
    """Return calamine's sheet `name` and its merged ranges, which are not available for OpenDocument."""
    import python_calamine as calamine

    try:
        sheet = workbook.get_sheet_by_name(name, load_merged_cells=True)
        return sheet, sheet.merged_cell_ranges
    except calamine.MergedCellsNotSupported:
        return workbook.get_sheet_by_name(name, load_merged_cells=False), []


def _read_grid(sheet: Any) -> Grid:
    try:
        grid: Grid = sheet.to_python(skip_empty_area=False)
    except OverflowError:
        raise CuveeError(
            f"The sheet {sheet.name!r} has a cell with a duration format, such as [h]:mm, and a value of a billion days"
            " or more. Correct the cell, or give it a number format."
        ) from None
    return grid


def _select_largest_sheet(grids: dict[str, Grid]) -> str:
    """Return the name of the sheet with the most data. Raise CuveeError if a second sheet has a comparable amount."""
    if not grids:
        raise CuveeError("The workbook has no worksheet.")
    if len(grids) == 1:
        return next(iter(grids))
    cell_counts = {}
    typed_cell_counts = {}
    for name, grid in grids.items():
        cell_counts[name] = sum(cell != "" for row in grid for cell in row)
        typed_cell_counts[name] = sum(not isinstance(cell, str) for row in grid for cell in row)
    largest_name = max(grids, key=lambda name: cell_counts[name] + _TYPED_CELL_BONUS * typed_cell_counts[name])
    for name in grids:
        if (
            name != largest_name
            and cell_counts[name] > cell_counts[largest_name] / _MIN_SIZE_RATIO
            and typed_cell_counts[name] >= typed_cell_counts[largest_name] / _MIN_SIZE_RATIO
        ):
            raise CuveeError(
                f"The sheets {largest_name!r} and {name!r} both contain tables."
                f" Select one with the {format_option('sheet')} option."
            )
    return largest_name


def _fill_merged_cells(grid: Grid, merged_ranges: list[_MergedRange]) -> None:
    """Copy the value of each merged range down its first column, in place.

    The remaining columns stay empty: a horizontal merge is a title or a group name, which header inference handles.
    """
    for (top, left), (bottom, _) in merged_ranges:
        for row in grid[top + 1 : bottom + 1]:
            row[left : left + 1] = grid[top][left : left + 1]  # slices, since a range may lie outside the grid


def _describe_skipped_sheets(selected_name: str, names: list[str], grids: dict[str, Grid]) -> list[str]:
    """Return a warning that lists the unselected sheets, if any is hidden (absent from `grids`) or non-empty."""
    descriptions = []
    for name in names:
        if name not in grids:
            descriptions.append(f"{name!r} (hidden)")
        elif name != selected_name and grids[name]:
            descriptions.append(repr(name))
    if not descriptions:
        return []
    return [
        f"Read the sheet {selected_name!r}, and not {', '.join(descriptions)}."
        f" Select another with the {format_option('sheet')} option."
    ]
