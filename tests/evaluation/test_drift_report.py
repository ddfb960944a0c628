"""Comparing a new table with the feature statistics of a model's training rows."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_command, run_fit
from tests.support.models import capture_messages, make_regressor

NOTE_WORDS = ["late", "happy", "moved", "asked", "paid", "new"]


def make_customers(rng, row_count):
    """Return a table with skewed, zero-inflated, incomplete, categorical and text columns."""
    return pd.DataFrame(
        {
            "income": rng.lognormal(10, 0.6, row_count).round(),
            "change": rng.normal(size=row_count),
            "claims": (rng.random(row_count) < 0.2) * rng.lognormal(5, 1, row_count),
            "age": np.where(rng.random(row_count) < 0.1, np.nan, rng.integers(18, 80, row_count)),
            "town": [f"T{code}" for code in rng.zipf(1.6, row_count) % 500],
            "plan": rng.choice(list("abc"), row_count, p=[0.6, 0.3, 0.1]),
            "note": [" ".join(words) for words in rng.choice(NOTE_WORDS, (row_count, 4)).tolist()],
            "noise": rng.random(row_count),
        }
    )


def make_target(rng, X):
    """Return a target that depends on every column of `make_customers` except town and noise."""
    numeric_effects = 3 * np.log(X["income"]) + X["change"] + np.log1p(X["claims"]) / 2 + X["age"].fillna(50) / 20
    string_effects = 2 * (X["plan"] == "a") + X["note"].str.count("late")
    return numeric_effects + string_effects + 0.3 * rng.normal(size=len(X))


@pytest.fixture(scope="module", params=[300, 4000])
def model(request, seed):
    rng = np.random.default_rng([seed, 1])  # independent of the rng fixture, which draws the new rows
    X = make_customers(rng, request.param)
    return make_regressor(seed, effort="fast").fit(X, make_target(rng, X))


def test_samples_of_the_training_distribution_rarely_drift(model, rng):
    row_counts = [50] * 50 + [300] * 30 + [3000] * 19 + [100_000]

    reports = [cuvee.drift(model, make_customers(rng, row_count)) for row_count in row_counts]

    false_alarms = [report.drifted for report in reports if report.drifted]
    assert len(false_alarms) <= 2


@pytest.mark.parametrize("row_count", [50, 40_000])
def test_each_type_of_change_is_detected_in_its_column(model, row_count, rng):
    X = make_customers(rng, row_count)
    # Exactly a fifth of the claims are nonzero, since a small sample may otherwise have too few to test.
    X["claims"] = np.where(np.arange(row_count) % 5 == 0, rng.lognormal(5, 1, row_count), 0)
    changed_columns = {
        "income": [X["income"] / 12, X["income"] * 1000, X["income"] * 2.2],
        "change": [X["change"] * 100, X["change"] / 10, X["change"] * 1.8 + 32],
        "claims": [X["claims"] * 100],
        "age": [X["age"] * np.nan, X["age"] * 12],
        "plan": ["c", X["plan"].replace("a", "gold")],
        "note": ["late late"],
    }

    for name, variants in changed_columns.items():
        for index, values in enumerate(variants):
            report = cuvee.drift(model, X.assign(**{name: values}))
            assert report.drifted == [name], f"variant {index}"
            assert report.is_serious, f"variant {index} of {name}"
            assert f"{name}: " in report.summary


@pytest.mark.usefixtures("in_temporary_directory")
def test_drift_command_writes_a_report_and_exits_with_1_on_serious_drift(rng, seed):
    X = make_customers(rng, 4000)
    run_fit(X.assign(y=make_target(rng, X)), "--effort=fast", f"--seed={seed}")
    X_new = make_customers(rng, 500)

    for changed_columns, expected_returncode, expected_drifted in [
        ({}, 0, []),
        ({"noise": X_new["noise"] + 5}, 0, ["noise"]),
        ({"income": 1, "plan": "<b>"}, 1, ["income", "plan"]),
    ]:
        X_new.assign(**changed_columns).to_csv("new.csv", index=False)
        result = run_command("drift", "m", "new.csv", "--out", "d")
        report = cuvee.drift(cuvee.load("m"), pl.read_csv("new.csv"))
        assert result.returncode == expected_returncode
        assert json.loads(Path("d/metrics.json").read_text())["drifted"] == expected_drifted
        assert report.drifted == expected_drifted
        assert result.stdout.strip() == report.summary

    assert report.metrics["predictions"]["has_drifted"]
    html = report.to_html()
    assert "&lt;b&gt;" in html
    assert "<b>'" not in html


def test_predict_warns_of_a_column_that_was_rarely_missing_and_now_always_is():
    rng = np.random.default_rng(0)
    X = make_customers(rng, 4000)
    y = make_target(rng, X)
    X["age"] = X["age"].fillna(X["noise"].where(X["noise"] < 0.5))  # which leaves 5% missing
    model = make_regressor(effort="fast").fit(X, y)
    X_new = make_customers(rng, 500).assign(age=np.nan)

    _, messages = capture_messages(lambda: model.predict(X_new))

    assert "'age' is missing in 100%" in messages
