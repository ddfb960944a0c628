import numpy as np
import polars as pl
import pytest

import cuvee
from cuvee.data.io.writer import OutputChunk, write_table


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet", "xlsx"])
def test_column_has_one_dtype_across_chunks(extension, tmp_path):
    table = pl.DataFrame(
        {"late_fraction": [None, "1", "2", "2.5"], "late_code": ["1", "2", "3", "04"], "x": np.arange(4)}
    )
    chunks = (OutputChunk(row, [False, False]) for row in table.iter_slices(1))
    path = tmp_path / f"out.{extension}"

    row_count = write_table(chunks, path)

    assert row_count == 4
    assert cuvee.read_table(path).equals(table.with_columns(pl.col("late_fraction").cast(float)))
