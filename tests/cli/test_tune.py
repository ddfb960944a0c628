"""`cuvee tune`."""

import json
from pathlib import Path

import numpy as np
import polars as pl

from tests.support.samples import ROW_COUNT, SHOPS, TARGETS
from tests.support.shop_commands import predict_as_strings, run_command_line


def run_trials(table):
    """Tune on `table`, and return each trial's hyperparameters, loss and ensemble weight."""
    table.write_csv("days.csv")
    run_command_line("tune days.csv --target sales --time day --effort fast --trials 5 --out out --force")
    trials = json.loads(Path("out/metrics.json").read_text())["trials"]
    return [(trial["settings"], trial["loss"], trial["share"]) for trial in trials]


def test_test_rows_do_not_affect_tuning():
    table = SHOPS.with_columns(TARGETS["sales"], day=np.arange(ROW_COUNT))
    test_row_offset = pl.when(pl.col("day") >= 0.8 * ROW_COUNT).then(100).otherwise(0)

    trials = run_trials(table)
    shifted_trials = run_trials(table.with_columns(pl.col("sales") + test_row_offset))

    assert len(trials) == 5
    assert shifted_trials == trials
    assert len(predict_as_strings("days.csv")) == ROW_COUNT
