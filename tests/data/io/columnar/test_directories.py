from pathlib import Path

import polars as pl
import pytest

from cuvee import CuveeError, read_table
from tests.support.commands import run_command
from tests.support.reading import read_with_warnings

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.fixture
def dataset_path(in_temporary_directory):
    """Write four Hive partitions of one row each. Only the last has the column `late`."""
    columns_by_partition = {
        "zip=007/n=1": {"x": [0]},
        "zip=007/n=10": {"x": [1]},
        "zip=__HIVE_DEFAULT_PARTITION__/n=2": {"x": [2]},
        "zip=007/n=2": {"x": [3], "late": ["a"]},
    }
    path = Path("parts")
    for partition, columns in columns_by_partition.items():
        (path / partition).mkdir(parents=True)
        pl.DataFrame(columns).write_parquet(path / partition / "0")
    (path / "_SUCCESS").touch()
    return path


def test_partitions_retain_leading_zeros_numeric_order_and_every_column(dataset_path):
    table, messages = read_with_warnings(dataset_path)
    assert table["x", "n", "late"].rows() == [(0, 1, None), (3, 2, "a"), (1, 10, None), (2, 2, None)]
    assert table["zip"].to_list() == ["007", "007", "007", None]
    assert "lacks the column 'late'" in messages


def test_directory_that_is_not_one_parquet_table_is_rejected(dataset_path):
    pl.DataFrame({"other": [1]}).write_parquet(dataset_path / "1")
    with pytest.raises(CuveeError, match="not one table"):
        read_table(dataset_path)

    (dataset_path / "a.csv").write_text("a,b")
    with pytest.raises(CuveeError, match=r"a\.csv"):
        read_table(dataset_path)

    (dataset_path / "_delta_log").mkdir()
    with pytest.raises(CuveeError, match="Delta Lake"):
        read_table(dataset_path)


def test_output_inside_the_input_directory_is_rejected(dataset_path):
    result = run_command("predict", "m", dataset_path, "--out", dataset_path / "out.parquet")
    assert "inside the input" in result.stderr


@pytest.mark.parametrize("null_name", ["", "NULL", "__HIVE_DEFAULT_PARTITION__"])
@pytest.mark.parametrize("valid_value", [7, "oak"])
def test_empty_and_null_partition_values_are_missing(null_name, valid_value):
    for index, partition_value in enumerate([null_name, valid_value]):
        directory = Path(f"sales/store={partition_value}")
        directory.mkdir(parents=True)
        pl.DataFrame({"x": [index]}).write_parquet(directory / "0.parquet")
    assert read_table("sales").sort("x")["store"].to_list() == [None, valid_value]
