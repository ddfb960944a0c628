"""Extraction of flat, named columns from a table in a JSON document.

`file_size` is always the number of characters in the file. It limits how far sparse records may expand in memory.
"""

from collections.abc import Collection
from itertools import chain, repeat, zip_longest
from typing import Any, TypeAlias

from cuvee.data.io.json.table_search import TableCandidate, describe_candidates, is_list_of
from cuvee.data.missing_values import DEFAULT_MISSING_MARKERS
from cuvee.data.number_parsing import PLAIN_NUMBER_PATTERN
from cuvee.data.table import collect_record_keys
from cuvee.errors import CuveeError
from cuvee.utils.limits import check_column_count, check_compression_ratio

NamedColumns: TypeAlias = list[tuple[str, list[Any]]]
"""The name and the values of each column. Names may be empty or repeated."""

_MAX_VECTOR_LENGTH = 4096
_MAX_ROW_NUMBER_DIGIT_COUNT = 8
"""A longer numeric key is data, such as a timestamp, and not a row number."""
_HEADER_SAMPLE_ROW_COUNT = 9
_BYTES_PER_VALUE = 8


def extract_flat_columns(candidate: TableCandidate, file_size: int, model_columns: Collection[str]) -> NamedColumns:
    """Return the columns of `candidate`, with nested objects and numeric vectors split into further columns."""
    if candidate.layout == "keyed":
        columns = _extract_keyed_columns(candidate.value, file_size)
    elif candidate.layout == "columns":
        columns = _extract_list_columns(candidate.value, candidate.path)
    elif candidate.names is None:
        columns = _extract_row_columns(candidate.value, file_size)
    else:
        columns = _extract_row_columns([candidate.names, *candidate.value], file_size, has_header=True)
    return _flatten_columns(columns, file_size, model_columns)


def _extract_list_columns(lists: dict[str, list[Any]], path: str) -> NamedColumns:
    """Read an object of `lists`, which must have equal lengths. `path` is its location in the document."""
    if len(set(map(len, lists.values()))) > 1:
        prefix = f"{path}." if path else ""
        candidates = [TableCandidate(prefix + key, "rows", values, len(values)) for key, values in lists.items()]
        raise CuveeError(
            "The JSON's lists have different lengths, so they are not the columns of a table:"
            f" {describe_candidates(candidates)}."
        )
    return list(lists.items())


def _extract_keyed_columns(objects: dict[str, dict[str, Any]], file_size: int) -> NamedColumns:
    """Read an object of records or of columns, as in the "index" and "columns" layouts of pandas.

    The rows are the dimension with numeric keys or else the longer one. Their keys become the column `index`, unless
    they are row numbers.
    """
    inner_objects = list(objects.values())
    inner_keys = list(collect_record_keys(inner_objects))
    has_numeric_inner_keys = "".join(inner_keys).isdecimal()
    if not has_numeric_inner_keys and ("".join(objects).isdecimal() or len(objects) > len(inner_keys)):
        row_keys = list(objects)
        columns = _extract_record_columns(inner_objects, file_size)
    else:
        row_keys = inner_keys
        _check_table_size(len(row_keys), len(objects), file_size)
        columns = [(name, [column.get(key) for key in row_keys]) for name, column in objects.items()]
    if all(key.isdecimal() and len(key) <= _MAX_ROW_NUMBER_DIGIT_COUNT for key in row_keys):
        return columns
    return [("index", row_keys), *columns]


def _extract_row_columns(rows: list[Any], file_size: int, has_header: bool = False) -> NamedColumns:
    """Read a list of records or of equally long lists. Unless `has_header` is set, infer whether there is a header."""
    if not rows or is_list_of(rows, dict):
        return _extract_record_columns(rows, file_size)
    if not is_list_of(rows, list):
        raise CuveeError("The JSON is not a table. It should be a list of records, or an object of columns.")
    row_lengths = set(map(len, rows))
    if len(row_lengths) > 1:
        raise CuveeError(f"The JSON's rows have different lengths, from {min(row_lengths)} to {max(row_lengths)}.")
    if has_header or _is_first_row_header(rows):
        return list(zip(rows[0], map(list, zip(*rows[1:], strict=True)), strict=True))
    return [("", list(values)) for values in zip(*rows, strict=True)]


def _is_first_row_header(rows: list[list[Any]]) -> bool:
    """Return whether the first of several `rows` has only strings, none of which recurs just below in its column."""
    first_row = rows[0]
    if len(rows) == 1 or not is_list_of(first_row, str):
        return False
    sample_rows = rows[1 : 1 + _HEADER_SAMPLE_ROW_COUNT]
    return not any(name == str(value) for row in sample_rows for name, value in zip(first_row, row, strict=True))


def _extract_record_columns(records: list[dict[str, Any]], file_size: int) -> NamedColumns:
    """Return one column for each key of `records`, with None where a record lacks the key."""
    keys = collect_record_keys(records)
    _check_table_size(len(records), len(keys), file_size)
    return [(key, list(map(dict.get, records, repeat(key)))) for key in keys]


def _check_table_size(row_count: int, column_count: int, file_size: int) -> None:
    check_column_count(column_count)
    check_compression_ratio(file_size, _BYTES_PER_VALUE * row_count * column_count)


def _flatten_columns(columns: NamedColumns, file_size: int, model_columns: Collection[str]) -> NamedColumns:
    """Replace each column of objects or numeric vectors with a column for each field or element, recursively."""
    flat_columns: NamedColumns = []
    for name, values in columns:
        fields = _split_column(name, values, file_size, model_columns)
        if fields is None:
            flat_columns.append((name, values))
        else:
            named_fields = [(f"{name}.{key}", field_values) for key, field_values in fields]
            flat_columns += _flatten_columns(named_fields, file_size, model_columns)
        _check_table_size(len(values), len(flat_columns), file_size)
    return flat_columns


def _split_column(name: str, values: list[Any], file_size: int, model_columns: Collection[str]) -> NamedColumns | None:
    """Return the fields or elements of `values` by key or index, or None if the column is not to be split.

    `model_columns` override the inference for lists: they are whole if it has `name`, and split if it has `name.0`.
    """
    value_types = set(map(type, values)) - {type(None)}
    if value_types == {dict}:
        return _extract_record_columns([value or {} for value in values], file_size)
    if not value_types <= {list} or name in model_columns:
        return None
    prefix = f"{name}."
    model_keys = [column.removeprefix(prefix) for column in model_columns if column.startswith(prefix)]
    vectors = list(filter(None, values))
    if not vectors:
        return [(key, [None] * len(values)) for key in model_keys] if model_keys else None
    lengths = set(map(len, vectors))
    if not model_keys:
        is_fixed_length = len(lengths) == 1 and max(lengths) <= _MAX_VECTOR_LENGTH
        if not is_fixed_length or not all(map(_is_number_or_missing, chain.from_iterable(vectors))):
            return None
    _check_table_size(len(values), max(lengths), file_size)
    element_columns = zip_longest(*(value or () for value in values))
    return [(str(index), list(column)) for index, column in enumerate(element_columns)]


def _is_number_or_missing(value: Any) -> bool:
    if isinstance(value, str):
        return bool(PLAIN_NUMBER_PATTERN.fullmatch(value)) or value in DEFAULT_MISSING_MARKERS
    return value is None or type(value) in (int, float)
