"""Detection of unmatched quotes: those that start a field, but would merge the next rows if read as CSV quoting."""

import re

import numpy as np
from numpy.typing import NDArray

from cuvee.data.missing_values import is_missing_marker
from cuvee.utils.arrays import IndexArray

_LINE_BREAK = re.compile(r"\r*\n|\r")
_QUOTED_TEXT = re.compile(r'"[^"]*"')
_MIN_MATCHING_ROW_FRACTION = 0.75
_MIN_ROW_COUNT_AFTER_UNCLOSED = 2
_MAX_SEPARATOR_COUNT_IN_VALUE = 8


def may_enclose_rows(data: bytes, separator_byte: int) -> bool:
    """Return whether a quoted field of normalized `data` holds a line feed and a separator that no space follows.

    This is a vectorized precondition for `escape_unmatched_quotes` to find anything.
    """
    if b'"' not in data:
        return False
    codes = np.frombuffer(data, np.uint8)
    quote_offsets = np.flatnonzero(codes == ord('"'))

    def find_enclosing_fields(byte_mask: NDArray[np.bool_]) -> IndexArray:
        """Identify the quoted field around each selected byte, if any, by the number of quotes before that byte."""
        quote_counts = quote_offsets.searchsorted(np.flatnonzero(byte_mask))
        return np.asarray(quote_counts[quote_counts % 2 == 1])

    multiline_fields = find_enclosing_fields(codes == ord("\n"))
    if not len(multiline_fields):
        return False
    fields_with_separator = find_enclosing_fields((codes[:-1] == separator_byte) & (codes[1:] != ord(" ")))
    return bool(np.isin(fields_with_separator, multiline_fields).any())


def escape_unmatched_quotes(text: str, separator: str, column_count: int) -> tuple[str, list[int]]:
    """Quote each field of `text` that starts with an unmatched quote, so that a CSV parser keeps that character.

    Return the new text and the 0-based line index of each unmatched quote. `text` must end with a line break.
    """
    if '"' not in text:
        return text, []
    delimiter = r"[ \t]" if separator == " " else re.escape(separator)
    quoted_field = re.compile(rf'(?:(?<![^\r\n])|(?<={delimiter})) *+(?P<quote>")(?P<content>(?:[^"]++|"")*+)"?')
    field_end = re.compile(rf"{delimiter}|[\r\n]")
    pieces: list[str] = []
    line_indices = []
    line_index = 0
    copied_offset = 0
    search_offset = 0
    while field := quoted_field.search(text, search_offset):
        search_offset = field.end()
        if not _LINE_BREAK.search(field["content"]) or not _is_unmatched(field, separator, column_count):
            continue
        start = field.start("quote")
        end = next(field_end.finditer(text, start)).start()
        line_index += len(_LINE_BREAK.findall(text, copied_offset, start))
        line_indices.append(line_index)
        escaped_value = text[start:end].replace('"', '""')
        pieces += [text[copied_offset : field.start()], f'"{escaped_value}"']
        copied_offset = end
        search_offset = end
    pieces.append(text[copied_offset:])
    return "".join(pieces), line_indices


def _is_unmatched(field: re.Match[str], separator: str, column_count: int) -> bool:
    """Return whether the lines that a multi-line quoted `field` spans are rows of the table."""
    text = field.string
    content = field["content"]
    line_start = text.rfind("\n", 0, field.start()) + 1
    line_end = _LINE_BREAK.search(text, field.end())
    # Other quoted fields on the first and last lines may hold separators, so they are masked.
    prefix = _QUOTED_TEXT.sub("x", text[line_start : field.start()].rpartition("\r")[2])
    suffix = text[field.end() : line_end.start()] if line_end else ""
    first_row, later_rows = _split_unquoted(prefix + content + _QUOTED_TEXT.sub("x", suffix), separator)

    if line_end is None:  # There is no closing quote, so the alternative is a truncated file.
        later_rows.pop()
        if len(later_rows) < _MIN_ROW_COUNT_AFTER_UNCLOSED:
            return False
    elif suffix.strip() and not suffix.startswith(separator) and not suffix.lstrip(" ").startswith(separator):
        # Text follows the closing quote, so this is not valid CSV, and weak evidence is enough.
        opens_next_field = content.rstrip(" ").endswith((separator, "\n", "\r"))
        return opens_next_field or any(len(row) == column_count for row in later_rows)
    elif len(later_rows[-1]) != column_count or _is_plausible_value(field, separator):
        return False

    is_padded = field.start() < field.start("quote") or f"{separator} " in prefix
    is_prose = not is_padded and 2 * content.count(f"{separator} ") > content.count(separator)
    if is_prose or column_count == 1 or len(first_row) != column_count:
        return False
    return _resemble_first_row(later_rows, first_row, quote_column_index=prefix.count(separator))


def _split_unquoted(text: str, separator: str) -> tuple[list[str], list[list[str]]]:
    """Split multi-line `text`, ignoring quotes, into its first row and the later rows. Only the last may be blank."""
    delimiter = None if separator == " " else separator
    first_row, *middle_rows, last_row = (line.split(delimiter) for line in _LINE_BREAK.split(text))
    nonblank_rows = [row for row in middle_rows if "".join(row).strip()]
    return first_row, [*nonblank_rows, last_row]


def _resemble_first_row(rows: list[list[str]], first_row: list[str], quote_column_index: int) -> bool:
    """Return whether enough `rows` have the width of `first_row`, and numbers in the columns where it has integers."""
    numeric_indices = [
        index for index, value in enumerate(first_row) if value.isdecimal() and index != quote_column_index
    ]
    matching_count = sum(
        len(row) == len(first_row) and all(_may_be_number(row[index]) for index in numeric_indices) for row in rows
    )
    return matching_count >= _MIN_MATCHING_ROW_FRACTION * len(rows)


def _is_plausible_value(field: re.Match[str], separator: str) -> bool:
    """Return whether a validly quoted `field` has only a few separators, in a text that has further quotes."""
    text = field.string
    has_outside_quotes = text.find('"') < field.start("quote") or text.rfind('"') >= field.end()
    has_escaped_quotes = '"' in field["content"]
    has_few_separators = separator != "\t" and field["content"].count(separator) <= _MAX_SEPARATOR_COUNT_IN_VALUE
    return has_few_separators and (has_outside_quotes or has_escaped_quotes)


def _may_be_number(value: str) -> bool:
    return any(map(str.isdecimal, value)) or is_missing_marker(value.strip())
