"""Search of a JSON document for the values that could be its table."""

from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from cuvee.data.table import collect_record_keys

_MAX_TUPLE_LENGTH = 4
"""Up to this length, a list beside scalars is more likely one value, such as a point, than a column."""
_MIN_KEYED_ROW_COUNT = 3
_MIN_KEYED_DENSITY = 0.6
"""The objects of a keyed table have more than this fraction of all their keys, on average."""
_MAX_NAME_SEARCH_COUNT = 8
"""Column names are sought for only this many candidates, since each search visits every list."""
_MAX_LISTED_CANDIDATE_COUNT = 8
_NAME_KEYS = ("name", "id", "label", "title")
"""The keys that may hold a column's name in an object that describes the column, in order of preference."""


class TableCandidate(NamedTuple):
    """A value of a JSON document that has the structure of a table."""

    path: str
    """The location of `value`, such as `result.rows`. It is empty for the whole document."""
    layout: Literal["rows", "columns", "keyed"]
    """Respectively a list of records or of lists, an object of lists, and an object of objects."""
    value: Any
    row_count: int
    names: list[str] | None = None
    """For a list of lists, the column names that another list of the document gives."""


def find_split_table(document: Any) -> TableCandidate | None:
    """Return the table of a `document` in pandas' "split" layout, whose "index" list is not a column, or else None."""
    if not isinstance(document, dict):
        return None
    names = document.get("columns")
    rows: Any = document.get("data")
    if not isinstance(names, list) or is_list_of(names, dict) or not is_list_of(rows, list):
        return None
    return TableCandidate(path="data", layout="rows", value=rows, row_count=len(rows), names=list(map(str, names)))


def find_root_table(document: Any) -> TableCandidate | None:
    """Return `document` as a table if it is an object of only lists, or of only objects with a common key.

    Unlike `find_table_candidates`, this accepts a table of any size or density.
    """
    values = list(document.values()) if isinstance(document, dict) else []
    if is_list_of(values, list):
        return TableCandidate(path="", layout="columns", value=document, row_count=len(values[0]))
    if is_list_of(values, dict) and (len(values) == 1 or len(collect_record_keys(values)) < sum(map(len, values))):
        return TableCandidate(path="", layout="keyed", value=document, row_count=len(values))
    return None


def find_table_candidates(document: Any) -> list[TableCandidate]:
    """Return the tables in `document`, longest first, without any list that only describes another one's columns."""
    lists_by_path: dict[str, list[Any]] = {}
    candidates = sorted(_search_value(document, "", lists_by_path), key=lambda candidate: -candidate.row_count)
    metadata_paths: set[str] = set()
    for index, candidate in enumerate(candidates[:_MAX_NAME_SEARCH_COUNT]):
        if candidate.layout != "rows":
            continue
        first_row = candidate.value[0]
        names_by_path = _find_name_lists(candidate, lists_by_path)
        if isinstance(first_row, dict):
            metadata_paths.update(path for path, names in names_by_path.items() if set(names) == set(first_row))
        elif names_by_path:
            sibling_paths = [path for path in names_by_path if _get_parent(path) == _get_parent(candidate.path)]
            names_path = next(iter(sibling_paths or names_by_path))
            candidates[index] = candidate._replace(names=names_by_path[names_path])
            metadata_paths.add(names_path)
    return [candidate for candidate in candidates if candidate.path not in metadata_paths]


def describe_candidates(candidates: list[TableCandidate]) -> str:
    """List the paths and lengths of the first `candidates` for a message. The root's path is `$`."""
    descriptions = [
        f"{candidate.path or '$'!r} (length {candidate.row_count:,})"
        for candidate in candidates[:_MAX_LISTED_CANDIDATE_COUNT]
    ]
    if len(candidates) > _MAX_LISTED_CANDIDATE_COUNT:
        descriptions.append(f"{len(candidates) - _MAX_LISTED_CANDIDATE_COUNT:,} more")
    return ", ".join(descriptions)


def is_list_of(values: Any, value_type: type) -> bool:
    """Return whether `values` is a non-empty list whose elements are all of `value_type`."""
    return isinstance(values, list) and set(map(type, values)) == {value_type}


def _get_parent(path: str) -> str:
    return path.rpartition(".")[0]


def _find_name_lists(candidate: TableCandidate, lists_by_path: dict[str, list[Any]]) -> dict[str, list[str]]:
    """Return, by path, the names in each list that has one name for each column of `candidate`."""
    column_count = len(candidate.value[0])
    names_by_path = {}
    for path, values in lists_by_path.items():
        if path == candidate.path or len(values) != column_count:
            continue
        if names := _extract_names(values):
            names_by_path[path] = names
    return names_by_path


def _search_value(value: Any, path: str, lists_by_path: dict[str, list[Any]]) -> Iterator[TableCandidate]:
    """Yield the candidates at or under `path`, and add each list that the search visits to `lists_by_path`."""
    if isinstance(value, dict):
        yield from _search_object(value, path, lists_by_path)
    elif isinstance(value, list):
        lists_by_path[path] = value
        is_table = is_list_of(value, dict) or (is_list_of(value, list) and not is_list_of(value[0], list))
        max_wrapper_length = 1 if is_table else _MAX_TUPLE_LENGTH
        nested_candidates: list[TableCandidate] = []
        if len(value) <= max_wrapper_length:  # possibly a wrapper, such as [metadata, records]
            for index, element in enumerate(value):
                nested_candidates += _search_value(element, f"{path}[{index}]", lists_by_path)
        if is_table and not any(map(_is_wrapped_table, nested_candidates)):
            yield TableCandidate(path, "rows", value, len(value))
        else:
            yield from nested_candidates


def _is_wrapped_table(candidate: TableCandidate) -> bool:
    """Return whether a `candidate` inside a list's only record is the table, and not some vectors of that record."""
    if candidate.layout == "columns" and all(isinstance(values[0], int | float) for values in candidate.value.values()):
        return False
    return candidate.row_count > 1


def _search_object(members: dict[str, Any], path: str, lists_by_path: dict[str, list[Any]]) -> Iterator[TableCandidate]:
    """Yield the object at `path` if it is a table, and the candidates under any `members` that are not part of it."""
    values = list(members.values())
    if _is_keyed_table(values, is_root=not path):
        yield TableCandidate(path, "keyed", members, row_count=max(len(values), len(collect_record_keys(values))))
        return
    columns = _select_columns(members)
    if columns:
        yield TableCandidate(path, "columns", columns, row_count=max(map(len, columns.values())))
    for key, member in members.items():
        if key not in columns:
            yield from _search_value(member, f"{path}.{key}" if path else key, lists_by_path)


def _is_keyed_table(values: list[Any], is_root: bool) -> bool:
    """Return whether `values` are objects with similar keys, which contain scalars and no lists of records."""
    if not is_list_of(values, dict):
        return False
    key_count = len(collect_record_keys(values))
    if len(values) < 2 or (not is_root and max(len(values), key_count) < _MIN_KEYED_ROW_COUNT):
        return False
    fields = [field for value in values for field in value.values()]
    return (
        len(fields) > _MIN_KEYED_DENSITY * key_count * len(values)
        and not all(isinstance(field, list | dict) for field in fields)
        and not any(is_list_of(field, dict) for field in fields)
    )


def _select_columns(members: dict[str, Any]) -> dict[str, list[Any]]:
    """Return the `members` that are the columns of one table: two or more lists over half as long as the longest."""
    lists = {key: value for key, value in members.items() if isinstance(value, list) and not is_list_of(value, dict)}
    max_length = max(map(len, lists.values()), default=0)
    long_lists = {key: values for key, values in lists.items() if 2 * len(values) > max_length}
    row_lengths = {len(values[0]) for values in long_lists.values() if is_list_of(values, list)}
    # A list of strings that is as long as the rows of another list names their columns.
    columns = {
        key: values for key, values in long_lists.items() if not (len(values) in row_lengths and _extract_names(values))
    }
    is_record_of_tuples = max_length <= _MAX_TUPLE_LENGTH and len(lists) < len(members)
    return {} if len(columns) < 2 or is_record_of_tuples else columns


def _extract_names(values: list[Any]) -> list[str] | None:
    """Return `values` if they are unique strings or, if they are objects, a field that is. Otherwise return None."""
    if not is_list_of(values, dict):
        return values if is_list_of(values, str) and len(set(values)) == len(values) else None
    preferred_keys = [key for name_key in _NAME_KEYS for key in values[0] if key.lower() == name_key]
    for key in [*preferred_keys, *values[0]]:
        if names := _extract_names([value.get(key) for value in values]):
            return names
    return None
