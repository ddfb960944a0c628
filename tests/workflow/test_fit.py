"""`cuvee.fit`."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_fit
from tests.support.evaluation_data import make_loan_table
from tests.support.models import capture_messages

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.fixture
def loans():
    return make_loan_table(np.random.default_rng(0), 300).drop(columns="y")


@pytest.mark.parametrize("row_count", [40, 40_000])
def test_fit_matches_the_command_for_any_source(row_count):
    table = make_loan_table(np.random.default_rng(0), row_count)
    table.loc[3, "y"] = None
    metrics, output = run_fit(table, "--effort=fast", "--group=firm", "--by=region", "--costs=1,3", "--increasing=rate")
    command_held_out = pl.read_csv("m/held_out.csv")
    assert command_held_out.columns == ["row", "truth", "prediction", "probability_=bad", "probability_good"]
    assert set(command_held_out["truth"]) == {"'=bad", "good"}
    options = {"effort": "fast", "group": "firm", "by": "region", "costs": (1, 3), "increasing": "rate"}
    sources = ["train.csv", table]
    if row_count < 100:
        sources.append(pl.read_csv("train.csv"))

    for source in sources:
        result, messages = capture_messages(partial(cuvee.fit, source, target="y", **options))

        assert result.report.metrics["comparison"] == metrics["comparison"]
        assert repr(result) in output
        assert "Left out 1 of" in messages
        assert "Ignored 'id'" in messages
        assert "Task" not in messages
        np.testing.assert_array_equal(result.model.predict_proba(table), cuvee.load("m").predict_proba(table))
        held_out = result.held_out
        assert held_out.columns == command_held_out.columns
        assert held_out["truth"].to_list() == table.y[held_out["row"].to_numpy() - 1].tolist()
        assert (held_out["truth"] == held_out["prediction"]).mean() == pytest.approx(metrics["test"]["accuracy"])
        np.testing.assert_allclose(held_out["probability_good"], command_held_out["probability_good"], rtol=1e-5)

    assert sorted(path.name for path in Path().iterdir()) == ["m", "train.csv"]


def test_fit_accepts_a_test_table_trials_and_an_output_directory(loans):
    result = cuvee.fit(loans[:200], "rate", test=loans[200:], effort="fast", trials=4, out="out")

    assert result.held_out.columns == ["row", "truth", "prediction", "lower", "upper"]
    np.testing.assert_allclose(result.held_out["truth"], loans.rate[200:], rtol=1e-6)
    assert len(cuvee.load("out").trials_) == 4
    filenames = {path.name for path in Path("out").iterdir()}
    assert filenames == {"model.cuvee", "report.html", "metrics.json", "held_out.csv"}
    with pytest.raises(cuvee.CuveeError, match="already exists"):
        cuvee.fit(loans, "rate", out="out")


def test_fit_accepts_ordered_categorical_and_boolean_targets(loans):
    table = loans.assign(y=pd.cut(loans.rate, 3, labels=["low", "mid", "high"]), flag=loans.rate > 0)

    ordinal_result = cuvee.fit(table, "y", task="ordinal", effort="fast")
    boolean_result = cuvee.fit(table, "flag", drop="y", effort="fast", class_weight={True: 2})

    assert ordinal_result.report.metrics["test"]["labels"] == ["low", "mid", "high"]
    assert boolean_result.model.positive_


@pytest.mark.parametrize(
    ("options", "message"), [({"grop": "firm"}, "no option 'grop'"), ({"group": "frm"}, "no column 'frm'")]
)
def test_fit_rejects_an_unknown_option_or_column(options, message, loans):
    with pytest.raises(cuvee.CuveeError, match=message):
        cuvee.fit(loans, "rate", **options)
