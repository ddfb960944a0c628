"""Reading of a Parquet file, a directory of Parquet files or a Feather file, whole or in chunks."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from cuvee.data.io.body import TableBody
from cuvee.data.io.columnar.directories import add_partition_columns, check_file_schemas, list_parquet_files
from cuvee.data.io.columnar.ordered_categories import find_category_orders
from cuvee.data.io.columnar.parquet import scan_parquet
from cuvee.data.io.sources import FileContents, get_byte_count, is_directory
from cuvee.data.pandas_extensions import PANDAS_EXTENSION_TYPES
from cuvee.errors import CuveeError
from cuvee.utils.limits import check_column_count, check_compression_ratio

_IGNORE_TIME_ZONE_VARIABLE = "POLARS_IGNORE_TIMEZONE_PARSE_ERROR"
"""Without this environment variable, polars panics on a time zone such as +05:30."""
_TIME_ZONES_BY_OFFSET = {
    "+04:30": "Asia/Kabul",
    "+05:30": "Asia/Kolkata",
    "+05:45": "Asia/Kathmandu",
    "+06:30": "Asia/Yangon",
    "+08:45": "Australia/Eucla",
    "+09:30": "Australia/Darwin",
    "-09:30": "Pacific/Marquesas",
}
"""polars supports only offsets of whole hours. Each of these time zones has its offset all year."""
_ROW_OVERHEAD = 10
"""The fixed cost of a row in a chunk, counted in values."""


def read_columnar_chunks(
    contents: FileContents, file_format: str, chunk_value_count: int | None = None
) -> Iterator[TableBody]:
    """Yield the table in chunks of about `chunk_value_count` values, or as one chunk if that is None.

    `file_format` is "Parquet" or "Feather". The first chunk carries any warnings, and is yielded even if it is empty.
    """
    paths = list_parquet_files(contents) if is_directory(contents) else []
    files: list[FileContents] = [*paths] or [contents]
    warnings: list[str] = []
    with _wrap_polars_read(file_format):
        scans = [_scan_file(file, file_format) for file in files]
        if is_directory(contents):
            warnings = check_file_schemas(scans, paths)
            scans = add_partition_columns(scans, [path.relative_to(contents) for path in paths])
        table = pl.concat(scans, how="diagonal_relaxed") if len(scans) > 1 else scans[0]
        table = _restore_category_orders(table, files, file_format)
        row_count = sum(result.item() for result in pl.collect_all(scan.select(pl.len()) for scan in scans))
        column_count = len(table.collect_schema())
        check_column_count(column_count)

    if chunk_value_count is None:
        chunk_row_count = max(row_count, 1)
    else:
        chunk_row_count = chunk_value_count // (column_count + _ROW_OVERHEAD) + 1
    check_compression_ratio(sum(map(get_byte_count, files)), min(chunk_row_count, row_count) * column_count)
    for start in range(0, max(row_count, 1), chunk_row_count):
        with _wrap_polars_read(file_format):
            chunk = table.slice(start, chunk_row_count).collect()
            chunk = pl.DataFrame([_replace_offset_time_zone(column) for column in chunk])
        yield TableBody.from_dataframe(chunk, start + 1, warnings=warnings if start == 0 else [])


@contextmanager
def _wrap_polars_read(file_format: str) -> Iterator[None]:
    """Configure polars for pandas' extension types and any UTC offset, and convert its errors to CuveeError."""
    for name in PANDAS_EXTENSION_TYPES:  # otherwise polars 1 reads a period as a bare integer
        if pl.get_extension_type(name) is None:
            pl.register_extension_type(name, pl.Extension)
    is_set_by_caller = _IGNORE_TIME_ZONE_VARIABLE in os.environ
    os.environ.setdefault(_IGNORE_TIME_ZONE_VARIABLE, "1")
    try:
        yield
    except pl.exceptions.DuplicateError as error:
        raise CuveeError(f"The {file_format} file repeats a name ({error}). Give each column a unique name.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise CuveeError(f"Cannot read the {file_format} file ({error}). Fetch it again, or save it as CSV.") from None
    finally:
        if not is_set_by_caller:
            os.environ.pop(_IGNORE_TIME_ZONE_VARIABLE, None)


def _scan_file(contents: FileContents, file_format: str) -> pl.LazyFrame:
    if file_format == "Feather":
        return pl.scan_ipc(contents, glob=False, hive_partitioning=False)
    return scan_parquet(contents)


def _restore_category_orders(table: pl.LazyFrame, files: list[FileContents], file_format: str) -> pl.LazyFrame:
    """Cast each ordered categorical column of `table`, which polars reads as an unordered one, to an Enum."""
    schema = table.collect_schema()
    names = [name for name, dtype in schema.items() if dtype == pl.Categorical]
    orders = find_category_orders(files, file_format, names) if names else {}
    return table.with_columns(
        pl.nth(schema.names().index(name)).cast(pl.String).cast(pl.Enum(order)) for name, order in orders.items()
    )


def _replace_offset_time_zone(column: pl.Series) -> pl.Series:
    """Replace a time zone such as +05:30 with a named one that has the same offset, or else with UTC."""
    dtype = column.dtype
    if not isinstance(dtype, pl.Datetime) or dtype.time_zone is None or ":" not in dtype.time_zone:
        return column
    time_zone = _TIME_ZONES_BY_OFFSET.get(dtype.time_zone, "UTC")
    return column.to_physical().cast(pl.Datetime(dtype.time_unit, time_zone))
