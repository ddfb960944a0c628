"""Distinguishing integer class codes from a quantity, by the target's name and by the features."""

import numpy as np
import pandas as pd
import pytest

import cuvee
from tests.support.commands import run_fit


@pytest.mark.parametrize(
    ("name", "first_code", "step", "is_ordered", "expected_tasks"),
    [
        ("class", 0, 1, False, {"classification"}),
        ("ProductType", 100, 7, False, {"classification"}),
        ("label_id", 1, 1, True, {"classification", "ordinal"}),
        ("y", 1, 1, False, {"classification"}),
        ("y", 1, 1, True, {"regression"}),
        ("class", 100, 7, True, {"regression"}),
        ("class_size", 10, 1, False, {"regression"}),
        ("score", 0, 1, False, {"regression"}),
        ("price", 100, 7, False, {"regression"}),
    ],
)
def test_task_is_inferred_for_twenty_distinct_integers(name, first_code, step, is_ordered, expected_tasks, seed, rng):
    codes = rng.integers(20, size=600)
    centers = np.outer(np.arange(20), np.ones(5)) if is_ordered else 3 * rng.normal(size=(20, 5))
    table = pd.DataFrame(centers[codes] + rng.normal(size=(600, 5)), columns=list("abcde"))
    table[name] = first_code + step * codes

    result = cuvee.fit(table, name, effort="fast", cv=2, seed=seed)

    assert result.report.metrics["task"] in expected_tasks


@pytest.mark.usefixtures("in_temporary_directory")
def test_command_detects_class_codes_from_a_categorical_feature(seed, rng):
    codes = rng.integers(20, size=600)
    table = pd.DataFrame({"word": [f"w{code}" for code in codes], "y": codes})
    options = ["--effort=fast", "--cv=2", f"--seed={seed}"]

    metrics, output = run_fit(table, *options)
    assert metrics["task"] == "classification"
    assert "20 integer class codes" in output

    metrics, _ = run_fit(table, *options, "--task=regression")
    assert metrics["task"] == "regression"
