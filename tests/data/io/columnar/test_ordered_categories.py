import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cuvee import read_table
from tests.support.commands import run_fit, run_predict

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

WRITERS = {
    "parquet": lambda table, path: table.to_parquet(path, index=False),
    "row groups": lambda table, path: table.to_parquet(path, index=False, row_group_size=50),
    "directory": lambda table, path: table.to_parquet(path, index=False, partition_cols=["part"]),
    "feather": lambda table, path: table.to_feather(path, chunksize=50),
}


@pytest.mark.parametrize("layout", WRITERS)
def test_ordered_categories_retain_their_order(layout):
    rng = np.random.default_rng(0)
    order = ["unused", "low", "medium", "high"]
    x = np.sort(rng.normal(size=200))[::-1]
    table = pd.DataFrame(
        {
            "x": x,
            "y": pd.Categorical.from_codes(np.digitize(x, [-0.5, 0.5]) + 1, order, ordered=True),
            "shop": pd.Categorical(rng.choice(["a", "b"], 200)),
            "part": (x > 0).astype(int),
        }
    )
    WRITERS[layout](table, "grades")
    assert read_table("grades").select("y", "shop").dtypes == [pl.Enum(order), pl.Categorical]

    metrics, _ = run_fit("grades", "--task=ordinal", "--effort=fast", "--cv=2")
    assert metrics["test"]["labels"] == order[1:]

    output, _ = run_predict("grades")
    assert sorted(output.y) == sorted(table.y)
    assert set(output.prediction) == set(order[1:])


def test_enum_written_by_polars_orders_the_target():
    order = ["low", "mid", "high"]
    x = np.random.default_rng(0).normal(size=60)
    pl.DataFrame({"x": x, "y": pl.Series(order * 20, dtype=pl.Enum(order))}).write_parquet("grades")
    metrics, _ = run_fit("grades", "--task=ordinal", "--effort=fast")
    assert metrics["test"]["labels"] == order


def test_ordered_categories_are_read_unordered_without_pyarrow(monkeypatch):
    pd.DataFrame({"y": pd.Categorical(["b", "a"], ["b", "a"], ordered=True)}).to_parquet("a.parquet")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    column = read_table("a.parquet")["y"]
    assert column.dtype == pl.Categorical
    assert column.to_list() == ["b", "a"]
