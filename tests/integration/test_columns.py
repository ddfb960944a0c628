"""Columns that could leak the target or mislead a split, and commands that could lose data or hang."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
import python_calamine
from sklearn.metrics import r2_score

from tests.support.commands import run_command, run_fit, run_predict, save_for_commands
from tests.support.models import make_regressor

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

DATE_FORMATTERS = {
    "one missing": lambda days: days.strftime("%Y-%m-%d").where(np.arange(len(days)) != 5),
    "compact": lambda days: days.strftime("%Y%m%d"),
}
FORKING_SCRIPT = """
import multiprocessing

import cuvee

model = cuvee.load("m")
row = {"zone": "a", "x": 0.5}
model.predict(row)
child = multiprocessing.get_context("fork").Process(target=model.predict, args=(row,), daemon=True)
child.start()
child.join(timeout=120)
exit_code = child.exitcode
child.kill()
assert exit_code == 0, f"exit code {exit_code}; None means that the child hangs"
"""


def fit_noise_model():
    """Fit a model of the one column x from the file train.csv."""
    rng = np.random.default_rng(0)
    run_fit(pd.DataFrame({"x": rng.normal(size=100), "y": rng.normal(size=100)}), "--effort=fast")


@pytest.mark.parametrize("date_format", DATE_FORMATTERS)
def test_random_walk_is_not_reported_as_predictable(date_format, rng, seed):
    dates = DATE_FORMATTERS[date_format](pd.date_range("2015-01-01", periods=2000))
    table = pd.DataFrame({"date": dates, "x": rng.normal(size=2000), "y": rng.normal(size=2000).cumsum()})
    metrics, _ = run_fit(table, "--effort=fast", f"--seed={seed}")
    assert metrics["test"]["r2"] < 0.5


def test_random_label_for_each_patient_is_not_reported_as_predictable(rng, seed):
    """Either the score is for unseen patients, or an alert names the column that identifies them."""
    patient_indices = np.arange(400).repeat(8)
    table = pd.DataFrame(rng.normal(size=(400, 4))[patient_indices], columns=list("abcd"))
    table["patient_id"] = [f"P{index}" for index in patient_indices]
    table["visit"] = rng.normal(size=3200)
    table["y"] = rng.integers(2, size=400)[patient_indices]
    metrics, _ = run_fit(table, f"--seed={seed}")
    assert metrics["test"]["accuracy"] < 0.7 or "patient_id" in " ".join(metrics["alerts"])


def test_sorting_by_birth_date_does_not_reduce_accuracy(rng, seed):
    ages = rng.uniform(18, 85, 3000)
    table = pd.DataFrame(
        {
            "born": (pd.Timestamp("2025-01-01") - pd.to_timedelta(ages * 365, "D")).date,
            "x": rng.normal(size=3000),
            "y": -(((ages - 45) / 10) ** 2) + rng.normal(size=3000) / 3,
        }
    )
    run_fit(table[:2000].sort_values("born"), f"--seed={seed}")
    output, _ = run_predict(table[2000:])
    assert r2_score(table.y[2000:], output.prediction) > 0.9


def test_output_path_with_a_tilde_cannot_overwrite_an_input(monkeypatch):
    fit_noise_model()
    original_bytes = Path("train.csv").read_bytes()
    monkeypatch.setenv("HOME", str(Path.cwd()))

    assert "also an input" in run_command("predict", "m", "train.csv", "--out=~/train.csv").stderr
    assert "--force" in run_command("fit", "train.csv", "--target", "y", "--out=~/m").stderr
    assert Path("train.csv").read_bytes() == original_bytes


def test_predict_writes_the_input_values_unchanged():
    fit_noise_model()
    table = pl.DataFrame(
        {"code": ["250.1", "250.10"], "id": [1234567890123456789, 1234567890123456781], "x": [1.0, 2.0]}
    )
    table.write_parquet("new.parquet")

    for output_path in ("out.parquet", "out.xlsx"):
        assert run_command("predict", "m", "new.parquet", "--out", output_path).returncode == 0

    assert pl.read_parquet("out.parquet").select(table.columns).equals(table)
    sheet = python_calamine.load_workbook("out.xlsx").get_sheet_by_index(0, load_merged_cells=False)
    assert [int(row[1]) for row in sheet.to_python()[1:]] == table["id"].to_list()


def test_forked_process_can_predict():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"zone": rng.choice(["a", "b"], 100), "x": rng.normal(size=100)})
    save_for_commands(make_regressor().fit(X, X.x))
    result = subprocess.run([sys.executable, "-c", FORKING_SCRIPT], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
