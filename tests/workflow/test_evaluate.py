"""The evaluate command against `cuvee.evaluate`."""

import json
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_command, run_fit
from tests.support.evaluation_data import TEST, TRAIN, make_prices
from tests.support.models import capture_messages

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def read_comparable_metrics(directory):
    """Return metrics.json with floats rounded to six digits, and without the date and the name of the test data."""
    text = Path(directory, "metrics.json").read_text()
    metrics = json.loads(text, parse_float=lambda number: f"{float(number):.6g}")
    del metrics["tested_on"]
    del metrics["date"]
    return metrics


@pytest.mark.parametrize(
    "read_csv", [partial(pd.read_csv, float_precision="round_trip"), pl.read_csv], ids=["pandas", "polars"]
)
def test_command_and_function_write_the_same_metrics(read_csv):
    data = make_prices(seed=0)
    rng = np.random.default_rng(1)
    table = pd.DataFrame(data.X).add_prefix("x")
    table = table.assign(
        y=data.labels, w=rng.random(3000), firm=rng.integers(40, size=3000), region=rng.choice(list("NSEW"), 3000)
    )
    run_fit(table[TRAIN], "--effort=fast", "--weight=w", "--group=firm", "--drop=region", "--metric=auc")
    table[TEST].assign(y=table.y.mask(table.index % 50 == 0)).to_csv("test.csv", index=False)
    test = read_csv("test.csv")

    result = run_command("evaluate", "m", "test.csv", "--out=command", "--by", "region", "x1", "--costs=1,8")
    report, messages = capture_messages(
        lambda: cuvee.evaluate(cuvee.load("m"), test, test["y"], by=["region", "x1"], costs=(1, 8))
    )
    report.save_in("function")

    metrics = read_comparable_metrics("function")
    assert metrics == read_comparable_metrics("command")
    assert "20 of 1,000 rows" in messages
    assert messages in result.stderr
    assert metrics["metric"] == "roc_auc"
    assert metrics["test"]["rows"] == 980
    assert len(metrics["segments"]) == 9
