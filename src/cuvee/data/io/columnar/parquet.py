"""Scanning of one Parquet file, including the wide decimals and INT96 timestamps that polars cannot read by default."""

from contextlib import suppress
from typing import Any

import polars as pl

from cuvee.data.io.sources import FileContents, get_byte_count, open_binary
from cuvee.errors import CuveeError
from cuvee.utils.limits import check_compression_ratio

_MAX_DECIMAL_PRECISION = 38
"""The number of digits in polars' widest decimal."""
_MAX_NANOSECOND_RANGE = 2**63 // 1000
"""The range of a nanosecond timestamp on either side of 1970, in microseconds."""


def scan_parquet(contents: FileContents) -> pl.LazyFrame:
    """Scan `contents` lazily with polars or, if it has decimals that are too wide for polars, read it with pyarrow."""
    scan = pl.scan_parquet(contents, glob=False, hive_partitioning=False)
    dtypes = scan.collect_schema().dtypes()
    if any(isinstance(dtype, pl.Decimal) and dtype.precision > _MAX_DECIMAL_PRECISION for dtype in dtypes):
        return _read_with_pyarrow(contents).lazy()
    return _widen_int96_timestamps(scan, contents)


def _widen_int96_timestamps(scan: pl.LazyFrame, contents: FileContents) -> pl.LazyFrame:
    """Rescan in microseconds the INT96 columns that exceed the nanosecond range, the years 1677 to 2262."""
    schema = dict(scan.collect_schema())
    nanosecond_names = [name for name, dtype in schema.items() if dtype == pl.Datetime("ns")]
    for name in nanosecond_names:
        wider_schema = schema | {name: pl.Datetime("us")}
        wider_scan = pl.scan_parquet(contents, glob=False, hive_partitioning=False, schema=wider_schema)
        with suppress(pl.exceptions.SchemaError):  # only INT96 can be decoded in another unit
            is_out_of_range = pl.nth(list(schema).index(name)).to_physical().abs() > _MAX_NANOSECOND_RANGE
            if wider_scan.select(is_out_of_range.any()).collect().item():
                scan = wider_scan
                schema = wider_schema
    return scan


def _read_with_pyarrow(contents: FileContents) -> pl.DataFrame:
    """Read `contents` whole. Wide decimals are narrowed if that loses no digit, and otherwise become strings."""
    try:
        import pyarrow as pa
        from pyarrow import parquet
    except ImportError:
        raise CuveeError(
            f"The Parquet file has decimals of over {_MAX_DECIMAL_PRECISION} digits, which need: pip install pyarrow"
        ) from None

    def narrow_decimals(column: Any) -> Any:
        if not pa.types.is_decimal(column.type) or column.type.precision <= _MAX_DECIMAL_PRECISION:
            return column
        scale = min(column.type.scale, _MAX_DECIMAL_PRECISION // 2)
        try:
            return column.cast(pa.decimal128(_MAX_DECIMAL_PRECISION, scale))
        except pa.ArrowInvalid:
            return column.cast(pa.string())

    with open_binary(contents) as file:
        reader = parquet.ParquetFile(file)
        check_compression_ratio(get_byte_count(contents), reader.metadata.num_rows * reader.metadata.num_columns)
        table = reader.read()
    return pl.DataFrame(pa.table(list(map(narrow_decimals, table.columns)), names=table.column_names))
