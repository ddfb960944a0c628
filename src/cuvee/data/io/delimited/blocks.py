"""Reading of delimited text as blocks of normalized UTF-8.

Text is normalized if its lines end in LF or CRLF and its quotes enclose whole fields. All CSV parsers agree on it.
"""

import csv
import functools
import io
from collections.abc import Callable, Iterator
from typing import IO, NamedTuple

import numpy as np

from cuvee.data.io.delimited.quotes import escape_unmatched_quotes, may_enclose_rows
from cuvee.data.io.delimited.separators import count_columns
from cuvee.data.io.delimited.tokenizer import UnclosedQuoteError, split_raw_text
from cuvee.utils.limits import MAX_LINE_LENGTH

BLOCK_CHARACTER_COUNT = 1 << 18
"""Small enough that NumPy's passes over a block stay in the CPU cache."""
LINE_FEED = ord("\n")
QUOTE = ord('"')
_CARRIAGE_RETURN = ord("\r")
_MAX_QUOTED_LINE_COUNT = 1000
"""A quote that is still open after this many lines is likelier an inch mark."""


class Block(NamedTuple):
    """Complete rows of normalized text."""

    data: bytes
    """UTF-8 that ends with a line feed."""
    first_line: int
    """The 1-based number of the block's first line in the file."""


def normalize_separator(separator: str) -> str:
    """Return the separator of normalized text: `separator` if it is one ASCII character but a space, or else a tab."""
    return separator if len(separator) == 1 and separator.isascii() and separator != " " else "\t"


def read_normalized_blocks(
    file: IO[str], prefix: str, separator: str, first_line: int, unmatched_quote_lines: list[int]
) -> Iterator[Block]:
    """Yield the blocks of `file`, and append the line number of each unmatched quote to `unmatched_quote_lines`.

    `prefix` is the text that has already been read from `file`. It starts on `first_line`.
    """
    get_column_count = functools.cache(functools.partial(count_columns, prefix, separator))
    line_number = first_line
    text = prefix
    while text := _complete_last_row(file, text):
        try:
            data, line_indices = _normalize_text(text, separator, line_number, get_column_count)
        except UnclosedQuoteError:
            # The quoted field may end after this block, so retry with twice the text.
            next_text = file.read(len(text))
            if not next_text:
                raise
            text += next_text
            continue
        unmatched_quote_lines.extend(line_number + index for index in line_indices)
        yield Block(data, line_number)
        line_number += int(np.count_nonzero(np.frombuffer(data, np.uint8) == LINE_FEED))
        text = file.read(BLOCK_CHARACTER_COUNT)


def _complete_last_row(file: IO[str], text: str) -> str:
    """Extend `text` from `file` to the end of its last line, and then by whole lines until its quotes are balanced."""
    complete_lines = text + file.readline(MAX_LINE_LENGTH)
    if complete_lines.endswith("\r"):  # The line ending may be CR CR LF.
        complete_lines += file.readline(MAX_LINE_LENGTH)
    if '"' not in complete_lines:  # Searching is faster than counting.
        return complete_lines
    quote_count = complete_lines.count('"')
    pieces = [complete_lines]
    while quote_count % 2 and len(pieces) < _MAX_QUOTED_LINE_COUNT:
        line = file.readline(MAX_LINE_LENGTH)
        pieces.append(line)
        quote_count += line.count('"')
    return "".join(pieces)


def _normalize_text(
    text: str, separator: str, first_line: int, get_column_count: Callable[[], int]
) -> tuple[bytes, list[int]]:
    """Return `text` as normalized UTF-8, and the 0-based line index of each unmatched quote in it.

    Text that is already normalized is only encoded. Raise UnclosedQuoteError if it ends inside a quoted field.
    """
    terminated_text = text if text.endswith("\n") else text + "\n"
    data = terminated_text.encode()
    is_normalized = normalize_separator(separator) == separator and _is_normalized(data, ord(separator))
    if is_normalized and not may_enclose_rows(data, ord(separator)):
        return data, []
    escaped_text, line_indices = escape_unmatched_quotes(terminated_text, separator, get_column_count())
    if is_normalized and not line_indices:
        return data, []
    return _rewrite_rows(escaped_text, separator, first_line), line_indices


def _is_normalized(data: bytes, separator_byte: int) -> bool:
    """Return whether `data` has no CR without a following LF, and has quotes only around whole fields."""
    codes = np.frombuffer(data, np.uint8)
    if _CARRIAGE_RETURN in data and ((codes[:-1] == _CARRIAGE_RETURN) & (codes[1:] != LINE_FEED)).any():
        return False
    if QUOTE not in data:
        return True
    quote_offsets = (codes == QUOTE).nonzero()[0]
    if len(quote_offsets) % 2:
        return False
    # For a quote at offset 0, index -1 reads the final line feed, which is a valid neighbor.
    bytes_before_opening = codes[quote_offsets[::2] - 1].tobytes()
    bytes_after_closing = codes[quote_offsets[1::2] + 1].tobytes()
    valid_neighbors = bytes([separator_byte, LINE_FEED, _CARRIAGE_RETURN, QUOTE])
    return not (bytes_before_opening + bytes_after_closing).translate(None, delete=valid_neighbors)


def _rewrite_rows(text: str, separator: str, first_line: int) -> bytes:
    """Split `text` with the tolerant tokenizer, and write its rows as normalized UTF-8."""
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=normalize_separator(separator))
    writer.writerows(fields for _, fields in split_raw_text(text, separator, first_line))
    return buffer.getvalue().encode()
