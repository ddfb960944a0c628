"""Splitting of text into rows of fields with Python's `csv` module, for samples and for text that is not normalized."""

import csv
import io
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain

from cuvee.data.io.body import Row
from cuvee.errors import CuveeError
from cuvee.utils.limits import MAX_VALUE_LENGTH

MIN_SAMPLE_ROW_COUNT = 30
_MAX_SAMPLE_FIELD_COUNT = 900
_MAX_COUNTED_FIELDS_PER_ROW = _MAX_SAMPLE_FIELD_COUNT // MIN_SAMPLE_ROW_COUNT
"""Caps the contribution of a wide row, so that a sample still has `MIN_SAMPLE_ROW_COUNT` rows."""
_SEPARATOR_PLACEHOLDER = "\ufdd0"
"""A Unicode noncharacter that replaces a multi-character separator, because `csv` accepts only one character."""
_SENTINEL_LINE = "\ufffe\uffffend"
"""Appended to the input. It becomes part of the last field if a quote is never closed."""


class UnclosedQuoteError(CuveeError):
    """The text ends inside a quoted field."""


def split_rows(lines: Iterable[str], separator: str, first_line: int = 1, is_padded: bool = False) -> Iterator[Row]:
    """Split `lines`, numbered from `first_line`, at a one-character `separator`.

    If `is_padded`, spaces at the start of a field are skipped.
    """
    csv.field_size_limit(max(csv.field_size_limit(), MAX_VALUE_LENGTH))
    reader = csv.reader(chain(lines, [_SENTINEL_LINE]), delimiter=separator, skipinitialspace=is_padded)
    line_number = first_line
    try:
        for fields in reader:
            if fields and fields[-1].endswith(_SENTINEL_LINE):
                if fields == [_SENTINEL_LINE]:
                    return
                raise UnclosedQuoteError(
                    f'Line {line_number} opens a quote (") that is never closed. Close or remove it.'
                )
            yield Row(line_number, fields)
            line_number = first_line + reader.line_num
    except csv.Error as error:
        cause = str(error)
        if "limit" in cause:
            cause = f"a cell has over {MAX_VALUE_LENGTH:,} characters, which is the limit"
        raise CuveeError(
            f"Cannot split line {line_number} into cells: {cause}. Look there for an unclosed quote."
        ) from None


def split_raw_text(text: str, separator: str, first_line: int = 1) -> Iterator[Row]:
    """Split `text` that may have any line endings, and padding before its quotes.

    `separator` may have several characters. A space stands for any run of spaces and tabs.
    """
    if len(separator) > 1:
        rows = split_raw_text(text.replace(separator, _SEPARATOR_PLACEHOLDER), _SEPARATOR_PLACEHOLDER, first_line)
        return (
            Row(line_number, [field.replace(_SEPARATOR_PLACEHOLDER, separator) for field in fields])
            for line_number, fields in rows
        )
    lines: Iterable[str] = io.StringIO(text.replace("\r\r\n", "\n"), newline="")
    if separator == " ":
        lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
    is_padded = separator == " " or f'{separator} "' in text
    return split_rows(lines, separator, first_line, is_padded)


def take_nonblank_rows(rows: Iterator[Row], max_row_count: int) -> list[Row]:
    """Return the first `max_row_count` non-blank `rows`, or fewer once they have `_MAX_SAMPLE_FIELD_COUNT` values.

    An unclosed quote ends the sample without an error, because the text may have been truncated anywhere.
    """
    sample = []
    field_count = 0
    with suppress(UnclosedQuoteError):
        for row in rows:
            fields = row.values
            has_content = fields and (fields[0].strip() or "".join(fields).strip())
            if not has_content:
                continue
            sample.append(row)
            field_count += min(len(fields) - fields.count(""), _MAX_COUNTED_FIELDS_PER_ROW)
            if len(sample) >= max_row_count or field_count >= _MAX_SAMPLE_FIELD_COUNT:
                break
    return sample
