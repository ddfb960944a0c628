"""A vectorized scan of normalized text that finds its rows and their widths, and removes blank rows and comments."""

import functools
import re
from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.data.io.delimited.bitset import Bitset
from cuvee.data.io.delimited.blocks import LINE_FEED, QUOTE, Block
from cuvee.data.io.layout.header import TableLayout
from cuvee.errors import CuveeError
from cuvee.utils.arrays import IndexArray
from cuvee.utils.option_names import format_option

_Mask: TypeAlias = NDArray[np.bool_]

_MAX_FOOTER_ROW_COUNT = 60
_NUMERIC_ROW = re.compile(rb"^[^A-Za-z\x80-\xff\n]*\d[^A-Za-z\x80-\xff\n]*[,;|\t\n]", re.MULTILINE)
"""A row whose first field has a digit and no letter."""
_PADDING_BYTES = b' \t\r\n\x0b\x0c",;\xc2\xa0'
"""A row of only these bytes is blank. A spreadsheet that saves a file again may pad it with separators."""


class RowBatch(NamedTuple):
    """Consecutive rows of normalized text, without blank rows and comments. The arrays hold integers."""

    data: bytes
    line_numbers: NDArray[Any]
    """The line on which each row starts."""
    blank_line_counts: NDArray[Any]
    """The number of blank lines above each row."""
    short_line_numbers: NDArray[Any]
    """The lines of the rows that have too few fields."""
    comment_line_numbers: NDArray[Any]
    """The lines of the comments and footnotes that were removed."""
    string_column_indices: set[int]
    """The columns with a field that numeric parsing would corrupt, such as 007."""


def scan_rows(
    blocks: Iterable[Block], separator: str, layout: TableLayout, has_decimal_commas: bool
) -> Iterator[RowBatch]:
    """Yield a batch for each of `blocks` that has a non-blank row from `layout.first_data_line` on."""
    previous_last_line = layout.first_data_line - 1
    for block, next_block in pairwise(chain(blocks, [Block(data=b"", first_line=0)])):
        rows = _BlockRows(block, separator)
        data_mask = rows.exclude_blank_rows(rows.first_lines >= layout.first_data_line)
        if not data_mask.any():
            continue
        last_lines = rows.last_lines[data_mask]
        blank_line_counts = rows.first_lines[data_mask] - _shift_right(last_lines, previous_last_line) - 1
        previous_last_line = int(last_lines[-1])

        ragged_mask = data_mask & (rows.widths != layout.modal_width)
        comment_mask = np.zeros_like(data_mask)
        if ragged_mask.any():
            comment_mask = ragged_mask & (rows.get_bytes_at(0) == ord("#")) & (rows.get_bytes_at(1) == ord(" "))
            if not next_block.data:
                comment_mask[rows.find_footer(data_mask, ragged_mask)] = True
            blank_line_counts = blank_line_counts[~comment_mask[data_mask]]
            data_mask = data_mask & ~comment_mask
            rows.check_widths(data_mask, layout.width)

        short_mask = data_mask & (rows.widths > 1) & (rows.widths < layout.modal_width)
        yield RowBatch(
            data=rows.extract_rows(data_mask),
            line_numbers=rows.first_lines[data_mask],
            blank_line_counts=blank_line_counts,
            short_line_numbers=rows.first_lines[short_mask],
            comment_line_numbers=rows.first_lines[comment_mask],
            string_column_indices=rows.find_string_columns(data_mask, has_decimal_commas),
        )


class _BlockRows:
    """The positions of all rows in a block. The attributes below and the mask parameters have shape (row_count,).

    Attributes
    ----------
    first_lines, last_lines : the lines on which each row starts and ends, which differ if a quoted field spans lines
    widths : the number of fields in each row
    """

    def __init__(self, block: Block, separator: str) -> None:
        self._data = block.data
        self._separator = separator
        self._codes = np.frombuffer(block.data, np.uint8)
        self._separator_byte_mask = self._codes == ord(separator)
        self._line_feed_byte_mask = self._codes == LINE_FEED

        self._end_offsets = self._line_feed_byte_mask.nonzero()[0]
        self.last_lines: IndexArray = np.arange(block.first_line, block.first_line + len(self._end_offsets))
        unquoted_words = None
        if QUOTE in block.data:
            quotes = Bitset(self._codes == QUOTE)
            unquoted_words = quotes.compute_even_parity_mask()
            row_end_mask = (quotes.count_before(self._end_offsets) & 1) == 0
            self._end_offsets = self._end_offsets[row_end_mask]
            self.last_lines = self.last_lines[row_end_mask]
        self._start_offsets = _shift_right(self._end_offsets + 1, 0)
        self.first_lines = _shift_right(self.last_lines + 1, block.first_line)

        self._unquoted_separators = Bitset(self._separator_byte_mask, unquoted_words)
        cumulative_separator_counts = self._unquoted_separators.count_before(self._end_offsets)
        self._preceding_separator_counts = _shift_right(cumulative_separator_counts, 0)
        self.widths = cumulative_separator_counts - self._preceding_separator_counts + 1

    @functools.cached_property
    def _content_bytes(self) -> Bitset:
        return Bitset(_find_content_bytes(self._data, self._separator))

    def _has_content(self, start_offsets: IndexArray, end_offsets: IndexArray) -> _Mask:
        """Return whether each range of offsets has a byte that is not padding."""
        return self._content_bytes.count_before(end_offsets) > self._content_bytes.count_before(start_offsets)

    def get_bytes_at(self, offset: int) -> NDArray[np.uint8]:
        """Return the byte at `offset` from the start of each row."""
        return self._codes.take(self._start_offsets + offset, mode="clip")

    def exclude_blank_rows(self, row_mask: _Mask) -> _Mask:
        """Return `row_mask` without the blank rows."""
        # A row's first byte, or the one after an opening quote, nearly always proves that the row is not blank.
        first_bytes = self.get_bytes_at(0)
        leading_bytes = np.where(first_bytes == QUOTE, self.get_bytes_at(1), first_bytes)
        if _find_content_bytes(leading_bytes[row_mask].tobytes(), self._separator).all():
            return row_mask
        return row_mask & self._has_content(self._start_offsets, self._end_offsets)

    def find_footer(self, data_mask: _Mask, ragged_mask: _Mask) -> IndexArray:
        """Return the indices of the last rows, if they are sentences after a blank row and over half are ragged."""
        last_indices: IndexArray = data_mask.nonzero()[0][-_MAX_FOOTER_ROW_COUNT:]
        positions_after_blank_rows = (np.diff(last_indices) > 1).nonzero()[0] + 1
        for position in positions_after_blank_rows:
            footer_indices = last_indices[position:]
            start_offset = self._start_offsets[footer_indices[0]]
            has_sentences = self._data.count(b" ", start_offset) >= 2 * len(footer_indices)
            is_mostly_ragged = ragged_mask[footer_indices].mean() > 0.5
            if has_sentences and is_mostly_ragged and not _NUMERIC_ROW.search(self._data, start_offset):
                return footer_indices
        return np.empty(0, np.int64)

    def check_widths(self, row_mask: _Mask, max_width: int) -> None:
        """Check that the rows in `row_mask` have only empty fields after the first `max_width`."""
        wide_indices = (row_mask & (self.widths > max_width)).nonzero()[0]
        if not len(wide_indices):
            return
        separator_offsets = self._unquoted_separators.to_indices()
        excess_offsets = separator_offsets[self._preceding_separator_counts[wide_indices] + max_width - 1]
        invalid_indices = wide_indices[self._has_content(excess_offsets, self._end_offsets[wide_indices])]
        if len(invalid_indices):
            index = invalid_indices[0]
            raise CuveeError(
                f"Line {self.first_lines[index]} has more cells than the others: {self.widths[index]}, not {max_width}."
                " Put quotes around a cell that holds the separator, or set the"
                f" {format_option('separator')} or {format_option('header')} option."
            )

    def find_string_columns(self, row_mask: _Mask, has_decimal_commas: bool) -> set[int]:
        """Return the indices of the columns with a leading zero or, if `has_decimal_commas`, a period."""
        codes = self._codes
        boundary_mask = self._separator_byte_mask | self._line_feed_byte_mask | (codes == QUOTE) | (codes == ord(" "))
        match_mask = codes == ord("0")
        match_mask[:-1] &= codes[1:] - np.uint8(ord("0")) < 10  # Wraps around, so that only a digit is below 10.
        match_mask[1:] &= boundary_mask[:-1]
        if has_decimal_commas:
            match_mask |= codes == ord(".")
        offsets = match_mask.nonzero()[0]
        if not len(offsets):
            return set()

        row_indices = self._end_offsets.searchsorted(offsets)
        separator_counts = self._unquoted_separators.count_before(offsets)
        column_indices = separator_counts - self._preceding_separator_counts[row_indices]
        # A zero after a quoted separator, as in "1,05", starts a fraction and not a field.
        fraction_mask = self._separator_byte_mask[offsets - 1] & (
            self._unquoted_separators.count_before(offsets - 1) == separator_counts
        )
        match_counts = np.bincount(column_indices[row_mask[row_indices] & ~fraction_mask])
        return set(match_counts.nonzero()[0].tolist())

    def extract_rows(self, row_mask: _Mask) -> bytes:
        """Return the text of the rows in `row_mask`."""
        first_index = int(row_mask.argmax())
        if row_mask[first_index:].all():
            return self._data[self._start_offsets[first_index] :]
        row_lengths = self._end_offsets - self._start_offsets + 1
        return bytes(self._codes[row_mask.repeat(row_lengths)])


def _find_content_bytes(data: bytes, separator: str) -> _Mask:
    """Return a mask of the bytes in `data` that are neither padding nor `separator`."""
    return np.frombuffer(data.translate(_build_content_table(separator)), bool)


@functools.cache
def _build_content_table(separator: str) -> bytes:
    """Return a table for `bytes.translate` that maps padding and `separator` to 0, and all other bytes to 1."""
    ignored_bytes = _PADDING_BYTES + separator.encode()
    return bytes(0 if byte in ignored_bytes else 1 for byte in range(256))


def _shift_right(values: IndexArray, first_value: int) -> IndexArray:
    """Return `values` without its last element, and with `first_value` prepended."""
    return np.concatenate([[first_value], values[:-1]])
