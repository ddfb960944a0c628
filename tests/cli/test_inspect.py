"""`cuvee inspect`."""

import json

import polars as pl

from tests.support.samples import SHOPS
from tests.support.shop_commands import run_command_line


def test_inspect_reports_duplicates_column_types_and_missing_values():
    pl.concat([SHOPS, SHOPS[:3]]).write_csv("duplicated.csv")

    summary = json.loads(run_command_line("inspect duplicated.csv --json").stdout)

    assert summary["rows"] == 403
    assert summary["repeated_rows"] == 3
    column_types = [column["type"] for column in summary["columns"]]
    assert column_types == ["category", "number", "number", "category", "category", "boolean", "date"]
    assert "4.5%" in run_command_line("inspect duplicated.csv").stdout  # 18 of 403 areas are missing
