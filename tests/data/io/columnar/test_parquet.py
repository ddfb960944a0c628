import datetime
from decimal import Decimal
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cuvee import read_table
from tests.support.coercion import LONG_INTEGERS

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def test_stored_dtypes_are_preserved():
    table = pl.DataFrame(
        {
            "day": [20240131, 20240201, 20240305] * 3,
            "code": [int(text) for text in LONG_INTEGERS] * 3,
            "text": ["1", "NA", "3"] * 3,
        }
    )
    table.write_parquet("a.parquet")
    assert read_table("a.parquet").equals(table)


def test_wide_decimals_lose_no_digit():
    long_decimal = Decimal("1234567890123456789012345678901234567890.5")
    dtype = pa.decimal256(76, 30)
    columns = {"a": pa.array([Decimal("1.5"), None], dtype), "b": pa.array([long_decimal] * 2, dtype)}
    pq.write_table(pa.table(columns), "a.parquet")

    table = read_table("a.parquet")

    assert table["a"].to_list() == [1.5, None]
    assert Decimal(table["b"][0]) == long_decimal


def test_int96_timestamps_outside_the_nanosecond_range_are_preserved():
    expected = [datetime.datetime(2021, 5, 4), datetime.datetime(1650, 3, 2), datetime.datetime(9999, 12, 31), None]
    Path("parts").mkdir()
    for index, values in enumerate([expected[:1], expected[1:]]):
        column = pa.array(values, pa.timestamp("us"))
        table = pa.table({"start": column, "end": column})
        pq.write_table(table, f"parts/{index}", use_deprecated_int96_timestamps=True, store_schema=False)
    assert read_table("parts/1")["end"].to_list() == expected[1:]
    assert read_table("parts").to_dict(as_series=False) == {"start": expected, "end": expected}


def test_nanosecond_timestamps_retain_their_precision():
    nanoseconds = [1, 2**63 - 1]
    pq.write_table(pa.table({"time": pa.array(nanoseconds, pa.timestamp("ns"))}), "a.parquet", store_schema=False)
    assert read_table("a.parquet")["time"].to_physical().to_list() == nanoseconds
