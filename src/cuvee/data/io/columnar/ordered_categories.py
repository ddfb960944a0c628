"""Reading of the category order of ordered categorical columns in Parquet and Feather files, which requires pyarrow."""

from collections import defaultdict
from collections.abc import Iterator
from importlib.util import find_spec
from typing import Any, TypeAlias

from cuvee.data.io.sources import FileContents, open_binary
from cuvee.errors import CuveeError

_Dictionary: TypeAlias = tuple[str, ...]
"""The categories of one column in one record batch."""


def find_category_orders(files: list[FileContents], file_format: str, names: list[str]) -> dict[str, list[str]]:
    """Return the categories, in ascending order, of each column in `names` that all `files` declare as ordered.

    The result is empty without pyarrow. It omits a column unless all its dictionaries are subsequences of the longest.
    """
    if find_spec("pyarrow") is None:
        return {}
    import pyarrow as pa

    dictionaries_by_name: dict[str, set[_Dictionary | None]] = defaultdict(set)
    try:
        for file in files:
            for name, dictionary in _read_dictionaries(file, file_format, names):
                dictionaries_by_name[name].add(dictionary)
    except pa.ArrowException as error:
        raise CuveeError(f"Cannot read the categories of the {file_format} file ({error}). Save it as CSV.") from None

    orders = {}
    for name, dictionaries in dictionaries_by_name.items():
        ordered_dictionaries = [dictionary for dictionary in dictionaries if dictionary is not None]
        if len(ordered_dictionaries) < len(dictionaries):
            continue
        longest_dictionary = max(ordered_dictionaries, key=len)
        if all(_is_subsequence(dictionary, longest_dictionary) for dictionary in ordered_dictionaries):
            orders[name] = list(dict.fromkeys(longest_dictionary))
    return orders


def _is_subsequence(categories: _Dictionary, all_categories: _Dictionary) -> bool:
    return categories == tuple(filter(set(categories).__contains__, all_categories))


def _read_dictionaries(
    contents: FileContents, file_format: str, names: list[str]
) -> Iterator[tuple[str, _Dictionary | None]]:
    """Yield each of `names` with each record batch's dictionary, or once with None if the column is unordered."""
    from pyarrow import ipc, parquet

    with open_binary(contents) as file:
        schema = parquet.read_schema(file) if file_format == "Parquet" else ipc.open_file(file).schema
        fields = [field for field in schema if field.name in names]
        ordered_names = [field.name for field in fields if getattr(field.type, "ordered", False)]
        yield from ((field.name, None) for field in fields if field.name not in ordered_names)
        if not ordered_names:
            return
        batches: Iterator[Any]
        if file_format == "Parquet":
            batches = parquet.ParquetFile(file).iter_batches(columns=ordered_names)
        else:
            options = ipc.IpcReadOptions(included_fields=[schema.get_field_index(name) for name in ordered_names])
            reader = ipc.open_file(file, options=options)
            batches = map(reader.get_batch, range(reader.num_record_batches))
        for batch in batches:
            for name in ordered_names:
                yield name, tuple(batch[name].dictionary.drop_null().to_pylist())
