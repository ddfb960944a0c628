"""`cuvee demo`."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

import cuvee
from cuvee.cli.app import app


@pytest.mark.parametrize(
    ("arguments", "test_row_count", "min_plot_count", "batch_count"),
    [(["regression"], 1898, 3, 0), (["classification", "--verbose"], 398, 5, 7200)],
)
def test_demo_prints_its_progress_and_writes_a_report(arguments, test_row_count, min_plot_count, batch_count):
    result = CliRunner().invoke(app, ["demo", *arguments, "--out", "out"], catch_exceptions=False)

    assert result.stdout.count("Epoch ") == 50
    assert result.stdout.count("Batch ") == batch_count
    assert json.loads(Path("out/metrics.json").read_text())["test"]["rows"] == test_row_count
    assert Path("out/report.html").read_text("utf-8").count("<svg") >= min_plot_count


def test_default_demo_beats_the_textbook_networks_and_writes_to_a_new_directory():
    Path("cuvee-demo-blend").mkdir()

    CliRunner().invoke(app, ["demo"], catch_exceptions=False)

    scores = json.loads(Path("cuvee-demo-blend-2/metrics.json").read_text())["models"]
    assert scores["Blend regressor"]["mse"] < scores["Textbook regressor"]["mse"]
    assert scores["Blend classifier"]["accuracy"] > scores["Textbook classifier"]["accuracy"]
    assert cuvee.load("cuvee-demo-blend-2/model.cuvee").n_features_in_ == 11
