"""Reading of JSON and JSON Lines with Python's parser, which, unlike polars', accepts NaN and mixed types."""

import json
import re
from collections.abc import Collection, Iterator
from typing import IO, Any

import polars as pl

from cuvee.data.io.body import TableBody
from cuvee.data.io.format_detection import JSON_IGNORED_TEXT_PATTERN
from cuvee.data.io.json.columns import NamedColumns, extract_flat_columns
from cuvee.data.io.json.table_search import (
    TableCandidate,
    describe_candidates,
    find_root_table,
    find_split_table,
    find_table_candidates,
)
from cuvee.data.io.layout.names import build_column_names
from cuvee.data.number_parsing import LONG_INTEGER_THRESHOLD
from cuvee.errors import CuveeError

_IGNORED_TEXT = re.compile(JSON_IGNORED_TEXT_PATTERN)
_MIN_ROW_COUNT_RATIO = 5
"""The selected table must have more than this many times the rows of every other candidate."""


def read_json_table(file: IO[str], model_columns: Collection[str] = ()) -> TableBody:
    """Read the table of a JSON or JSON Lines `file`.

    A nested object gives columns such as `address.town`, and a fixed-length list of numbers gives `point.0`, `point.1`
    and so on. Any other list is read as its JSON text. `model_columns` are the column names of a model, if the file is
    read for one. They decide wherever a few records are ambiguous.
    """
    text = file.read()
    file_size = len(text)
    try:
        documents = list(_parse_documents(text))
        del text  # frees its memory before the columns are built
        document = documents[0] if len(documents) == 1 else documents
        columns, warnings = _select_table(document, file_size, model_columns)
        names = build_column_names([name for name, _ in columns], 0)
        dataframe = pl.DataFrame(
            [_build_series(values).alias(name) for name, (_, values) in zip(names, columns, strict=True)]
        )
    except json.JSONDecodeError as error:
        raise CuveeError(f"Line {error.lineno} is not valid JSON: {error.msg} at character {error.colno}.") from None
    except CuveeError:  # a subclass of ValueError
        raise
    except (RecursionError, ValueError) as error:
        raise CuveeError(f"Cannot read the JSON ({error}).") from None
    return TableBody.from_dataframe(dataframe, warnings=warnings)


def _parse_documents(text: str) -> Iterator[Any]:
    """Yield the consecutive JSON documents of `text`, and skip the whitespace and comments between them."""
    decode = json.JSONDecoder().raw_decode
    offset = 0
    while True:
        ignored_text = _IGNORED_TEXT.match(text, offset)
        if ignored_text is None or ignored_text.end() == len(text):
            return
        document, offset = decode(text, ignored_text.end())
        yield document


def _select_table(document: Any, file_size: int, model_columns: Collection[str]) -> tuple[NamedColumns, list[str]]:
    """Return the columns of one table in `document`, and a warning if others are skipped.

    Select the table that has the most `model_columns` and, among several such tables, the only large one.
    """

    def read_candidate(candidate: TableCandidate) -> NamedColumns:
        return extract_flat_columns(candidate, file_size, model_columns)

    def count_model_columns(candidate: TableCandidate) -> int:
        try:
            return sum(name in model_columns for name, _ in read_candidate(candidate))
        except CuveeError:
            return 0

    if (split_table := find_split_table(document)) is not None:
        return read_candidate(split_table), []
    records = document if isinstance(document, list) else [document]
    whole_document = TableCandidate(path="", layout="rows", value=records, row_count=len(records))
    candidates = find_table_candidates(document) or [find_root_table(document) or whole_document]
    if model_columns and (len(records) == 1 or len(candidates) > 1):
        match_counts = [count_model_columns(candidate) for candidate in candidates]
        max_match_count = max(match_counts)
        if len(records) == 1 and count_model_columns(whole_document) > max_match_count:
            return read_candidate(whole_document), []
        candidates = [
            candidate for candidate, count in zip(candidates, match_counts, strict=True) if count == max_match_count
        ]

    longest_table, *skipped_tables = candidates
    if not skipped_tables:
        return read_candidate(longest_table), []
    if longest_table.row_count <= _MIN_ROW_COUNT_RATIO * skipped_tables[0].row_count:
        raise CuveeError(
            f"The JSON contains several tables: {describe_candidates(candidates)}."
            " Save the one to read as a separate file."
        )
    warning = f"Read {describe_candidates([longest_table])} of the JSON, and not {describe_candidates(skipped_tables)}."
    return read_candidate(longest_table), [warning]


def _build_series(values: list[Any]) -> pl.Series:
    """Build a series of the common type of `values`. Mixed types, containers and long integers become JSON text."""
    value_types = set(map(type, values)) - {type(None)}
    if value_types == {bool}:
        return pl.Series(values, dtype=pl.Boolean)
    if value_types == {str}:
        return pl.Series(values, dtype=pl.String)
    if value_types <= {int, float}:
        has_long_integers = int in value_types and any(
            type(value) is int and abs(value) >= LONG_INTEGER_THRESHOLD for value in values
        )
        if not has_long_integers:
            if value_types == {int}:
                return pl.Series(values, dtype=pl.Int64)
            return pl.Series(values, dtype=pl.Float64).fill_nan(None)
    if value_types >= {float, str}:  # pandas writes a missing string as NaN
        values = [value if value == value else None for value in values]
    texts = [
        value if value is None or type(value) is str else json.dumps(value, ensure_ascii=False) for value in values
    ]
    return pl.Series(texts, dtype=pl.String)
