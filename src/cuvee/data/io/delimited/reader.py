"""Reading of delimited text, whole or in chunks."""

import io
import math
import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import IO

import numpy as np
import polars as pl

from cuvee.data.io.body import Row, TableBody, format_line_numbers
from cuvee.data.io.delimited import blocks
from cuvee.data.io.delimited.blocks import Block, normalize_separator, read_normalized_blocks
from cuvee.data.io.delimited.parser import ChunkParser
from cuvee.data.io.delimited.row_scanner import RowBatch, scan_rows
from cuvee.data.io.delimited.separators import infer_separator, parse_separator
from cuvee.data.io.delimited.tokenizer import MIN_SAMPLE_ROW_COUNT, split_rows, take_nonblank_rows
from cuvee.data.io.layout.cleanup import clean_chunk
from cuvee.data.io.layout.header import MAX_COMMENT_HEADER_LINE_COUNT, SAMPLE_ROW_COUNT, infer_layout, is_preamble
from cuvee.data.io.layout.totals import drop_total_rows
from cuvee.data.io.options import ReadOptions
from cuvee.errors import CuveeError
from cuvee.utils.limits import MAX_LINE_LENGTH, check_compression_ratio

_COLUMN_COUNT_PER_CHUNK_SCALE = 300
_MAX_CHUNK_SCALE = 4
_BYTES_PER_PARSED_VALUE = 8
_SEPARATOR_DECLARATION = re.compile(r"sep=(.)[\r\n]", re.IGNORECASE)
"""A first line with which Excel declares the separator."""


def read_delimited_chunks(file: IO[str], options: ReadOptions, chunk_byte_count: int | None) -> Iterator[TableBody]:
    """Yield the table in `file` as one chunk, or in chunks of about `chunk_byte_count` bytes if that is not None.

    The chunks of a wide table are a few times larger. All chunks have the columns of the first.
    """

    def reread_chunks() -> Iterator[TableBody]:
        position = file.tell()
        file.seek(0)
        for chunk, _ in _read_chunks_with_totals(file, options, chunk_byte_count):
            yield chunk
        file.seek(position)

    for index, (body, ends_file) in enumerate(_read_chunks_with_totals(file, options, chunk_byte_count)):
        starts_file = index == 0
        is_whole_table = starts_file and ends_file
        yield drop_total_rows(body, starts_file, ends_file, read_chunks=None if is_whole_table else reread_chunks)


def _read_chunks_with_totals(
    file: IO[str], options: ReadOptions, chunk_byte_count: int | None
) -> Iterator[tuple[TableBody, bool]]:
    """Yield each non-empty chunk, including any total row, and whether it ends the file."""
    prefix, first_line = _skip_preamble(file, options.header)
    warnings = _describe_preamble(first_line - 1)
    prefix += file.read(blocks.BLOCK_CHARACTER_COUNT)
    separator = _resolve_separator(prefix, options.separator)
    normalized_separator = normalize_separator(separator)

    unmatched_quote_lines: list[int] = []
    text_blocks = read_normalized_blocks(file, prefix, separator, first_line, unmatched_quote_lines)
    sample, text_blocks = _peek_sample_rows(text_blocks, normalized_separator)
    layout = infer_layout(sample, options, is_space_separated=separator == " ")
    format_info = {"separator": separator, "header_line": layout.header_line}
    needs_strings = options.is_verbatim or bool(options.categorical or options.text)
    parser = ChunkParser([] if needs_strings else sample, layout, normalized_separator, options.decimal)
    batches = scan_rows(text_blocks, normalized_separator, layout, has_decimal_commas=parser.decimal == ",")

    column_names: list[str] = []
    for rows, ends_file in _merge_batches(batches, parser.header, _scale_chunk_size(chunk_byte_count, layout.width)):
        row_count = len(rows.line_numbers)
        check_compression_ratio(len(rows.data), _BYTES_PER_PARSED_VALUE * row_count * layout.width)
        warnings += _describe_irregular_rows(rows, unmatched_quote_lines)
        unmatched_quote_lines.clear()
        if not row_count:
            continue
        body = TableBody(
            dataframe=parser.parse_rows(rows),
            line_numbers=rows.line_numbers,
            warnings=warnings,
            format_info=format_info,
            blank_line_counts=rows.blank_line_counts,
            decimal=parser.decimal,
        )
        body = clean_chunk(body, layout, options, ends_file)
        if body.dataframe.is_empty():
            continue
        if column_names:
            body = _align_columns(body, column_names)
        else:
            column_names = body.dataframe.columns
        yield body, ends_file
        # Each warning is reported with one chunk only.
        layout = replace(layout, skipped_rows=[])
        warnings = []


def _skip_preamble(file: IO[str], header_line: int | None) -> tuple[str, int]:
    """Read `file` through the first line after its preamble.

    Return the text of the last lines read, which may include the header, and the line number of the first of them.
    """
    last_lines: deque[str] = deque(maxlen=1 if header_line else MAX_COMMENT_HEADER_LINE_COUNT + 1)
    line_count = 0
    while line := file.readline(MAX_LINE_LENGTH).removeprefix("\ufeff"):
        last_lines.append(line)
        line_count += 1
        if not is_preamble(line_count, line, header_line):
            break
    return "".join(last_lines), line_count - len(last_lines) + 1


def _describe_preamble(skipped_line_count: int) -> list[str]:
    """Return a warning about the lines that `_skip_preamble` discarded, if there are any."""
    if skipped_line_count == 0:
        return []
    if skipped_line_count == 1:
        return ["Skipped line 1, above the table."]
    return [f"Skipped lines 1 to {skipped_line_count:,}, above the table."]


def _resolve_separator(prefix: str, option_value: str | None) -> str:
    """Return the user's separator, or else the one that `prefix` declares, or else the one inferred from it."""
    if option_value:
        return parse_separator(option_value)
    if declaration := _SEPARATOR_DECLARATION.match(prefix):
        return parse_separator(declaration[1])
    return infer_separator(prefix)


def _peek_sample_rows(text_blocks: Iterator[Block], separator: str) -> tuple[list[Row], Iterator[Block]]:
    """Return the first non-blank rows of `text_blocks`, and an iterator that restarts at the block of the first."""
    consumed_blocks = []
    sample: list[Row] = []
    for block in text_blocks:
        lines = map(bytes.decode, io.BytesIO(block.data))
        sample += take_nonblank_rows(split_rows(lines, separator, block.first_line), SAMPLE_ROW_COUNT - len(sample))
        if sample:
            consumed_blocks.append(block)
        if len(sample) >= MIN_SAMPLE_ROW_COUNT:
            break
    return sample, chain(consumed_blocks, text_blocks)


def _scale_chunk_size(chunk_byte_count: int | None, column_count: int) -> float:
    """Return the size of a chunk in bytes. It grows with `column_count`, because a chunk has a cost per column."""
    if not chunk_byte_count:
        return math.inf
    return chunk_byte_count * min(column_count // _COLUMN_COUNT_PER_CHUNK_SCALE + 1, _MAX_CHUNK_SCALE)


def _merge_batches(
    batches: Iterator[RowBatch], header: bytes, min_byte_count: float
) -> Iterator[tuple[RowBatch, bool]]:
    """Concatenate `batches` into chunks that start with `header`. Yield each chunk and whether it is the last.

    Each chunk but the last has `min_byte_count` bytes of rows or more.
    """
    batch = next(batches, None)
    while batch is not None:
        data = io.BytesIO()
        data.write(header)
        line_numbers = bytearray()
        blank_line_counts = bytearray()
        short_line_numbers = bytearray()
        comment_line_numbers = bytearray()
        string_column_indices: set[int] = set()
        while batch is not None and data.tell() < min_byte_count + len(header):
            data.write(batch.data)
            line_numbers.extend(batch.line_numbers.astype(np.uint32))
            blank_line_counts.extend(batch.blank_line_counts.astype(np.uint32))
            short_line_numbers.extend(batch.short_line_numbers.astype(np.uint32))
            comment_line_numbers.extend(batch.comment_line_numbers.astype(np.uint32))
            string_column_indices |= batch.string_column_indices
            batch = next(batches, None)
        chunk = RowBatch(
            data=data.getvalue(),
            line_numbers=np.frombuffer(line_numbers, np.uint32),
            blank_line_counts=np.frombuffer(blank_line_counts, np.uint32),
            short_line_numbers=np.frombuffer(short_line_numbers, np.uint32),
            comment_line_numbers=np.frombuffer(comment_line_numbers, np.uint32),
            string_column_indices=string_column_indices,
        )
        yield chunk, batch is None


def _describe_irregular_rows(rows: RowBatch, unmatched_quote_lines: list[int]) -> list[str]:
    """Return warnings about the short rows and the comments of `rows`, and about `unmatched_quote_lines`."""
    return [
        f"{format_line_numbers(line_numbers)}: {description}"
        for line_numbers, description in (
            (rows.short_line_numbers, "fewer cells than the other rows. The last ones are taken as missing."),
            (rows.comment_line_numbers, "skipped as a title or note."),
            (unmatched_quote_lines, 'an unmatched quote (") is read as part of its value.'),
        )
        if len(line_numbers)
    ]


def _align_columns(body: TableBody, column_names: list[str]) -> TableBody:
    """Give `body` the `column_names` of the first chunk.

    Chunks can differ, because an unnamed column is dropped from each chunk in which it is empty.
    """
    dataframe = body.dataframe
    if new_columns := [column for column in dataframe if column.name not in column_names]:
        row_index = new_columns[-1].is_not_null().arg_max() or 0
        raise CuveeError(
            f"Line {body.line_numbers[row_index]} fills a column that has no name and was empty until then."
            " Name it in the header."
        )
    null_column = pl.repeat(None, len(dataframe), dtype=pl.String, eager=True)
    columns = [dataframe.get_column(name, default=null_column).alias(name) for name in column_names]
    return replace(body, dataframe=pl.DataFrame(columns))
