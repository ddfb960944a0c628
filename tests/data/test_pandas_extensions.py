import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from cuvee import read_table
from tests.support.commands import run_command, run_fit, run_predict
from tests.support.file_formats import make_tree_table

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize("frequency", ["D", "W", "W-WED", "M", "2M", "Q", "Q-MAR", "Y", "Y-JUN", "h", "min", "s", "ms"])
def test_period_is_read_as_its_start_time(frequency):
    periods = pd.Series([*pd.period_range("1969-11-29", periods=40, freq=frequency), None])
    pd.DataFrame({"p": periods}).to_parquet("a.parquet")
    start_times = read_table("a.parquet")["p"].cast(pl.Datetime("us")).to_numpy()
    np.testing.assert_array_equal(start_times, periods.dt.start_time.to_numpy("M8[us]"))


@pytest.mark.parametrize("frequency", ["D", "M", "Q", "Y"])
def test_period_of_entire_days_is_read_as_a_date(frequency):
    table = pd.DataFrame({"p": pd.period_range("1965-01-01", periods=9, freq=frequency)})
    table.to_parquet("a.parquet")
    if pl.read_parquet("a.parquet")["p"].dtype == pl.Int64:
        pytest.skip("this version of polars has no extension types")
    assert read_table("a.parquet")["p"].to_list() == table.p.dt.start_time.dt.date.tolist()


@pytest.mark.parametrize("write_table", [pd.DataFrame.to_parquet, pd.DataFrame.to_feather], ids=["parquet", "feather"])
def test_dtypes_that_polars_lacks_are_fitted_and_written_back(write_table):
    interval_starts = np.arange(60) % 3
    table = make_tree_table(60).assign(
        india=pd.date_range("2024-01-01T05:00+05:30", periods=60, freq="h"),
        newfoundland=pd.date_range("2024-01-01T05:00-03:30", periods=60, freq="h"),
        month=pd.period_range("2020-01", periods=60, freq="M"),
        quarter=pd.period_range("2020-01", periods=60, freq="Q"),
        week=pd.period_range("2020-01", periods=60, freq="W"),
        band=pd.arrays.IntervalArray.from_arrays(interval_starts, interval_starts + 1, "left"),
    )
    write_table(table, "table")
    assert read_table("table")["india"][0].hour == 5

    run_fit("table", "--effort=fast", "--random-split")
    output, _ = run_predict("table")
    np.testing.assert_allclose(output.prediction, cuvee.load("m").predict(table), rtol=1e-5)
    for name in ("month", "quarter", "week", "band"):
        assert output[name].tolist() == table[name].astype(str).tolist()
    for name in ("india", "newfoundland"):
        assert (pd.to_datetime(output[name]) == table[name]).all()

    for extension in ("parquet", "xlsx"):
        assert run_command("predict", "m", "table", "--out", f"out.{extension}").returncode == 0
    parquet_output = pd.read_parquet("out.parquet")
    for name in ("india", "month", "week", "band"):
        assert (parquet_output[name] == table[name]).all()
