"""Targets whose classes are written like numbers, such as the section numbers 1.1 and 1.10."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_command, run_fit
from tests.support.models import capture_messages

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

SECTION_NUMBERS = ["1.1", "1.10", "1.2", "2.0"]
FAST_OPTIONS = {"effort": "fast", "cv": 2}


def make_separable_table(rng, classes, row_count=400):
    """Return a table whose target y cycles through `classes`, and whose feature x determines it."""
    codes = np.arange(row_count) % len(classes)
    x = (codes + 0.05 * rng.normal(size=row_count)).round(4)
    return pd.DataFrame({"x": x, "y": np.array(classes)[codes]})


@pytest.mark.parametrize("task_options", [[], ["--task=classification"]], ids=["inferred", "explicit"])
@pytest.mark.parametrize(
    ("classes", "separator"),
    [(SECTION_NUMBERS, ","), (["01", "1", "001"], ","), (["1,1", "1,10", "1,2"], ";"), (["1.1", "1.10"], ",")],
)
def test_numerically_equal_classes_stay_distinct_in_every_command(classes, separator, task_options, seed, rng):
    table = make_separable_table(rng, classes)
    labels = table.y.tolist()
    table.to_csv("a.csv", index=False, sep=separator, decimal="," if separator == ";" else ".")

    metrics, _ = run_fit("a.csv", "--effort=fast", "--test=a.csv", f"--seed={seed}", *task_options)
    assert metrics["test"]["accuracy"] == 1
    assert set(cuvee.load("m").classes_) == set(classes)
    assert pd.read_csv("m/held_out.csv", dtype=str)["truth"].tolist() == labels

    assert run_command("predict", "m", "a.csv", "--out=out.parquet").returncode == 0
    assert pl.read_parquet("out.parquet")["prediction"].to_list() == labels

    assert run_command("evaluate", "m", "a.csv", "--out=evaluation").returncode == 0
    assert json.loads(Path("evaluation/metrics.json").read_text())["test"]["accuracy"] == 1


@pytest.mark.parametrize("source_type", ["pandas", "polars", "parquet", "json", "xlsx"])
def test_numerically_equal_classes_stay_distinct_from_any_source(source_type, seed, rng):
    table = make_separable_table(rng, SECTION_NUMBERS)
    polars_table = pl.from_pandas(table)
    writers = {"parquet": polars_table.write_parquet, "json": polars_table.write_json, "xlsx": polars_table.write_excel}
    if source_type in writers:
        source = f"a.{source_type}"
        writers[source_type](source)
    else:
        source = table if source_type == "pandas" else polars_table

    result = cuvee.fit(source, "y", test=source, effort="fast", seed=seed)

    assert result.held_out["truth"].to_list() == table.y.tolist()
    assert result.held_out["prediction"].to_list() == table.y.tolist()
    assert cuvee.evaluate(result.model, table, table.y).metrics["test"]["accuracy"] == 1


def test_classes_stay_aligned_when_the_reader_skips_lines():
    table = make_separable_table(np.random.default_rng(0), SECTION_NUMBERS, row_count=4000)
    lines = table.to_csv(index=False).splitlines()
    Path("a.csv").write_text("\n".join([*lines[:3000], "# second batch,NA", "", *lines[3000:]]))

    result = cuvee.fit("a.csv", "y", **FAST_OPTIONS)

    assert result.held_out["truth"].to_list() == table.y.tolist()


def test_rare_zero_padded_class_stays_distinct():
    table = make_separable_table(np.random.default_rng(0), ["1", "2"] * 50 + ["01"], row_count=505)
    result = cuvee.fit(table, "y", task="classification", **FAST_OPTIONS)
    assert set(result.model.classes_) == {"01", "1", "2"}


def test_trailing_zero_of_a_class_is_retained_and_is_optional_in_arguments():
    make_separable_table(np.random.default_rng(0), ["9.50", "10.25"]).to_csv("a.csv", index=False)
    assert cuvee.fit("a.csv", "y", positive=9.5, **FAST_OPTIONS).model.positive_ == "9.50"
    assert cuvee.fit("a.csv", "y", task="ordinal", **FAST_OPTIONS).model.ordinal == ["9.50", "10.25"]


def test_zero_fraction_and_negative_zero_do_not_create_classes():
    make_separable_table(np.random.default_rng(0), ["0", "-0.0", "1.0", "1", "1.00"]).to_csv("a.csv", index=False)
    assert list(cuvee.fit("a.csv", "y", **FAST_OPTIONS).model.classes_) == [0, 1]


def test_formats_of_one_number_are_merged_if_the_features_do_not_separate_them(seed, rng):
    values = rng.integers(2, 12, 400) / 2
    texts = [f"{value:.2f}" if index % 2 else f"{value:g}" for index, value in enumerate(values)]
    table = {"x": values + rng.normal(size=400), "y": texts}

    result, messages = capture_messages(lambda: cuvee.fit(table, "y", seed=seed, **FAST_OPTIONS))

    assert result.report.metrics["task"] == "regression"
    assert "'1.5' and '1.50'" in messages
