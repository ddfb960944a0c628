"""The files, schemas and Hive partitions of a directory that stores one table as Parquet files."""

import re
from pathlib import Path
from urllib.parse import unquote

import polars as pl

from cuvee.data.io.format_detection import build_unsupported_format_error
from cuvee.data.io.sources import read_prefix
from cuvee.errors import CuveeError

_VERSIONED_TABLE_FORMATS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata": "an Iceberg table",
}
"""The table format that each subdirectory identifies. Their Parquet files include rows that have been deleted."""
_PARQUET_SIGNATURE = b"PAR"
_SORT_KEY_DIGIT_COUNT = 20
_NULL_PARTITION_VALUES = ("", "__HIVE_DEFAULT_PARTITION__", "NULL")
"""An empty value, and a null as Hive and DuckDB write it."""
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
"""An integer that has no leading zero and that a float represents exactly."""


def list_parquet_files(directory: Path) -> list[Path]:
    """Return the visible files under `directory` in natural order. Raise CuveeError unless all are Parquet."""
    for subdirectory_name, format_name in _VERSIONED_TABLE_FORMATS.items():
        if (directory / subdirectory_name).is_dir():
            raise build_unsupported_format_error(format_name)
    paths = [path for path in directory.rglob("*") if path.is_file() and not _is_hidden(path.relative_to(directory))]
    requirement = "A directory must contain only the Parquet files of one table"
    if not paths:
        raise CuveeError(f"{requirement}, but {directory} has no file. Pass a file instead.")
    for path in paths:
        if read_prefix(path, len(_PARQUET_SIGNATURE)) != _PARQUET_SIGNATURE:
            raise CuveeError(f"{requirement}, but {directory} holds {path.name}. Pass a file instead.")
    return sorted(paths, key=_compute_natural_sort_key)


def _is_hidden(relative_path: Path) -> bool:
    """Return whether a part of `relative_path` starts with `.` or `_`, as `_SUCCESS` does, and is not a partition."""
    return any(part[0] in "._" and "=" not in part for part in relative_path.parts)


def _compute_natural_sort_key(path: Path) -> str:
    """Pad the numbers in `path` with zeros, so that `part-2` sorts before `part-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(_SORT_KEY_DIGIT_COUNT), str(path))


def check_file_schemas(scans: list[pl.LazyFrame], paths: list[Path]) -> list[str]:
    """Raise CuveeError unless one of the `scans` has every column. Return a warning for the first that lacks some.

    A table may gain columns over time, but files that differ in any other way are different tables.
    """
    names_by_path = {path: set(scan.collect_schema()) for path, scan in zip(paths, scans, strict=True)}
    widest_path = max(paths, key=lambda path: len(names_by_path[path]))
    all_names = names_by_path[widest_path]
    for path, names in names_by_path.items():
        if not names <= all_names:
            raise CuveeError(
                f"{path} and {widest_path} have different columns, so they are not one table. Pass one file instead."
            )
    for path, names in names_by_path.items():
        if names != all_names:
            return [f"{path} lacks the column {min(all_names - names)!r}, which is taken as missing."]
    return []


def add_partition_columns(scans: list[pl.LazyFrame], relative_paths: list[Path]) -> list[pl.LazyFrame]:
    """Add to each of the `scans` a constant column for each directory of its path such as `species=oak`.

    polars' Hive partitioning is not used, because it reads the code 007 as 7.
    """
    partitions = [_parse_partition(path) for path in relative_paths]
    string_column_names = {
        name
        for partition in partitions
        for name, value in partition.items()
        if value is not None and not _INTEGER.fullmatch(value)
    }
    return [
        scan.with_columns(
            pl.lit(value, pl.String).cast(pl.String if name in string_column_names else pl.Int64).alias(name)
            for name, value in partition.items()
        )
        for scan, partition in zip(scans, partitions, strict=True)
    ]


def _parse_partition(relative_path: Path) -> dict[str, str | None]:
    """Return the value of each column that the directories of `relative_path` specify. A null value is None."""
    partition = {}
    for directory_name in relative_path.parent.parts:
        name, separator, value = map(unquote, directory_name.partition("="))
        if separator:
            partition[name] = None if value in _NULL_PARTITION_VALUES else value
    return partition
