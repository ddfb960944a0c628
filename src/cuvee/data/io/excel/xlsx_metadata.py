"""The parts of an .xlsx file that calamine does not expose: its size, number formats, formulas and serial numbers."""

import datetime
import re
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple, TypeAlias
from xml.etree import ElementTree

from cuvee.data.io.format_detection import build_unsupported_format_error
from cuvee.data.io.sources import APPLE_NUMBERS_ENTRY, FileContents, get_byte_count, open_binary
from cuvee.errors import CuveeError
from cuvee.utils.limits import check_compression_ratio

CellIndices: TypeAlias = set[tuple[int, int]]
"""The row and column index of each cell, from 0."""

_WORKBOOK_ENTRY = "xl/workbook.xml"
_STYLES_ENTRY = "xl/styles.xml"
_RELATIONSHIPS_ENTRY = "xl/_rels/workbook.xml.rels"
_UNSUPPORTED_DOCUMENTS = {
    "word/document.xml": "a Word document",
    "ppt/presentation.xml": "a PowerPoint presentation",
    APPLE_NUMBERS_ENTRY: "a document of Apple's Numbers",
}
"""The document type that each archive entry identifies."""
_ARCHIVE_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ElementTree.ParseError, LookupError)
"""The errors from a corrupt file or another workbook format. Such a file is left for calamine to read or reject."""

# A sheet's extent, in cells, may exceed one of these limits but not both.
_MAX_EXTENT = 10**7
_MAX_EXTENT_PER_CELL = 100

# The built-in number formats of ECMA-376.
_PERCENTAGE_FORMAT_IDS = {"9", "10"}  # 0% and 0.00%
_TIME_FORMAT_IDS = {"18", "19", "20", "21", "45", "47"}  # h:mm and its variants
_FORMAT_LITERAL = re.compile(r'"[^"]*"|[\\_*].')
"""Quoted, escaped and padding characters of a number format, in which a percent sign scales nothing."""

_CELL_START = rb'c (?=[^<>]*?\br="([A-Z]{1,3})(\d{1,9})")'
"""The start of a cell's tag. Its groups, the column letters and the row number, come first in each pattern below."""
_STYLE_ATTRIBUTE = rb'[^<>]*?\bs="(\d{1,9})"'
_FORMULA_ELEMENT = rb"<(?:\w+:)?f\b(?:[^<>]*/>|[^<]*<[^<>]*>)"
_VALUE_TAG = rb"<(?:\w+:)?v>"
_NON_EMPTY_CELL = re.compile(_CELL_START + rb"[^<>]*(?<!/)>")
_STYLED_CELL = re.compile(_CELL_START + _STYLE_ATTRIBUTE)
_FORMULA_CELL = re.compile(_CELL_START + rb"([^<>]*)>" + _FORMULA_ELEMENT + rb"(?:" + _VALUE_TAG + rb"([^<]*))?")
_NUMERIC_CELL = re.compile(
    _CELL_START + _STYLE_ATTRIBUTE + rb"[^<>]*>(?:" + _FORMULA_ELEMENT + rb")?" + _VALUE_TAG + rb"([-+.\deE]+)<"
)

_DATE_1904_ATTRIBUTE = re.compile(rb'date1904="(1|true)"')
_EPOCH_1900 = datetime.datetime(1899, 12, 30)
_EPOCH_1904 = datetime.datetime(1904, 1, 1)


class SheetMetadata(NamedTuple):
    """What is needed to interpret the cell values that calamine returns for one sheet."""

    percentage_cells: CellIndices
    uncached_formula_cells: CellIndices
    """The formulas that no spreadsheet program has evaluated yet."""
    epoch: datetime.datetime = _EPOCH_1900
    """The date from which serial numbers after February 1900 count days."""


class SerialNumber(NamedTuple):
    """The stored number of a date or time cell, in days."""

    value: float
    has_time_format: bool
    """Whether the cell's format shows a time and no date."""
    epoch: datetime.datetime
    """The date from which a negative `value` counts days."""


def check_workbook(contents: FileContents) -> None:
    """Raise CuveeError if `contents` is another type of document, or if reading it would exhaust the memory."""
    with suppress(*_ARCHIVE_ERRORS), open_binary(contents) as file, zipfile.ZipFile(file) as archive:
        check_compression_ratio(get_byte_count(contents), sum(entry.file_size for entry in archive.infolist()))
        for entry_name in archive.namelist():
            if entry_name in _UNSUPPORTED_DOCUMENTS:
                raise build_unsupported_format_error(_UNSUPPORTED_DOCUMENTS[entry_name])
            if "worksheets/" in entry_name:
                _check_sheet_extent(archive.read(entry_name))


def _check_sheet_extent(sheet_xml: bytes) -> None:
    """Reject a large and nearly empty sheet. calamine allocates every cell up to the last, which can take gigabytes."""
    references = _NON_EMPTY_CELL.findall(sheet_xml)
    if not references:
        return
    last_column = max({letters for letters, _ in references}, key=_parse_column_number)
    row_count = max(int(row_number) for _, row_number in references)
    if row_count * _parse_column_number(last_column) > max(_MAX_EXTENT, _MAX_EXTENT_PER_CELL * len(references)):
        raise CuveeError(
            f"A nearly empty sheet extends to row {row_count:,} and column {last_column.decode()}."
            " Delete the stray cells there, or save the table as CSV."
        )


def read_sheet_metadata(contents: FileContents, sheet_name: str) -> SheetMetadata:
    """Read the metadata of the sheet `sheet_name`. The result is empty for formats other than .xlsx."""
    with suppress(*_ARCHIVE_ERRORS, ValueError), open_binary(contents) as file, zipfile.ZipFile(file) as archive:
        sheet_xml = _read_sheet_xml(archive, sheet_name)
        return SheetMetadata(
            percentage_cells=_find_percentage_cells(archive, sheet_xml),
            uncached_formula_cells=_find_uncached_formula_cells(archive, sheet_xml),
            epoch=_find_epoch(archive),
        )
    return SheetMetadata(set(), set())


def _find_percentage_cells(archive: zipfile.ZipFile, sheet_xml: bytes) -> CellIndices:
    if _STYLES_ENTRY not in archive.namelist():
        return set()
    style_indices = _find_style_indices(archive, _PERCENTAGE_FORMAT_IDS, _is_percentage_format)
    if not style_indices:
        return set()
    return {
        _parse_cell_reference(letters, row_number)
        for letters, row_number, style_index in _STYLED_CELL.findall(sheet_xml)
        if int(style_index) in style_indices
    }


def _find_uncached_formula_cells(archive: zipfile.ZipFile, sheet_xml: bytes) -> CellIndices:
    """Return the formula cells without a saved result. The empty result of a string formula counts as saved."""
    formulas = _FORMULA_CELL.findall(sheet_xml) if b"f>" in sheet_xml else []
    # XlsxWriter saves 0 as the result of every formula, and requests a recalculation on loading.
    is_all_zero = all(value == b"0" for _, _, _, value in formulas)
    has_placeholders = is_all_zero and b"fullCalcOnLoad" in archive.read(_WORKBOOK_ENTRY)
    return {
        _parse_cell_reference(letters, row_number)
        for letters, row_number, attributes, value in formulas
        if has_placeholders or not (value or b't="str"' in attributes)
    }


def read_serial_numbers(
    contents: FileContents, sheet_name: str, cell_indices: CellIndices
) -> dict[tuple[int, int], SerialNumber]:
    """Return the stored number of each cell in `cell_indices`. The result is empty for formats other than .xlsx."""
    with suppress(*_ARCHIVE_ERRORS, ValueError), open_binary(contents) as file, zipfile.ZipFile(file) as archive:
        time_style_indices = _find_style_indices(archive, _TIME_FORMAT_IDS, _is_time_format)
        epoch = _find_negative_epoch(archive)
        serial_numbers = {}
        for letters, row_number, style_index, value in _NUMERIC_CELL.findall(_read_sheet_xml(archive, sheet_name)):
            cell_index = _parse_cell_reference(letters, row_number)
            if cell_index in cell_indices:
                serial_numbers[cell_index] = SerialNumber(float(value), int(style_index) in time_style_indices, epoch)
        return serial_numbers
    return {}


def _find_epoch(archive: zipfile.ZipFile) -> datetime.datetime:
    return _EPOCH_1904 if _DATE_1904_ATTRIBUTE.search(archive.read(_WORKBOOK_ENTRY)) else _EPOCH_1900


def _find_negative_epoch(archive: zipfile.ZipFile) -> datetime.datetime:
    """Return day 0 for negative serial numbers, which depends on the program that wrote `archive`.

    Excel's day 1 is 1 January 1900, because it counts a 29 February 1900. LibreOffice and openpyxl do not shift
    negative serial numbers to match.
    """
    epoch = _find_epoch(archive)
    properties = b"".join(archive.read(name) for name in archive.namelist() if name.startswith("docProps/"))
    if epoch == _EPOCH_1904 or re.search(rb"(?i)LibreOffice|openpyxl", properties):
        return epoch
    return epoch + datetime.timedelta(days=1)


def _parse_cell_reference(letters: bytes, row_number: bytes) -> tuple[int, int]:
    """Convert a reference such as B3 to its row and column index, (2, 1)."""
    return int(row_number) - 1, _parse_column_number(letters) - 1


def _parse_column_number(letters: bytes) -> int:
    """Convert column `letters` to a number from 1: A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def _find_style_indices(archive: zipfile.ZipFile, built_in_ids: set[str], is_match: Callable[[str], bool]) -> set[int]:
    """Return the indices of the cell styles whose number format is in `built_in_ids` or satisfies `is_match`."""
    styles = ElementTree.fromstring(archive.read(_STYLES_ENTRY))
    format_ids = built_in_ids | {
        number_format.get("numFmtId")
        for number_format in styles.iterfind("{*}numFmts/{*}numFmt")
        if is_match(_FORMAT_LITERAL.sub("", number_format.get("formatCode", "")))
    }
    cell_styles = styles.iterfind("{*}cellXfs/{*}xf")
    return {index for index, style in enumerate(cell_styles) if style.get("numFmtId") in format_ids}


def _is_percentage_format(format_code: str) -> bool:
    return "%" in format_code


def _is_time_format(format_code: str) -> bool:
    """Return whether `format_code` shows hours or seconds, and neither days nor years."""
    letters = set(re.sub(r"\[.*?\]", "", format_code).lower())  # brackets contain colors and locales
    return not letters.isdisjoint("hs") and letters.isdisjoint("dy")


def _read_sheet_xml(archive: zipfile.ZipFile, sheet_name: str) -> bytes:
    """Read the archive entry of the sheet `sheet_name`, which the workbook's relationships locate."""
    sheets = ElementTree.fromstring(archive.read(_WORKBOOK_ENTRY)).iterfind("{*}sheets/{*}sheet")
    relationship_ids = {
        sheet.get("name"): value for sheet in sheets for key, value in sheet.items() if key.endswith("}id")
    }
    relationships = ElementTree.fromstring(archive.read(_RELATIONSHIPS_ENTRY))
    targets = {relationship.get("Id"): relationship.get("Target", "") for relationship in relationships}
    target = targets[relationship_ids[sheet_name]]
    return archive.read(target[1:] if target.startswith("/") else f"xl/{target}")
