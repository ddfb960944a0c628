from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cuvee
from cuvee.data.schema.inference import infer_table
from tests.support.coercion import AGES, assert_coerced
from tests.support.commands import run_command, run_fit
from tests.support.models import capture_messages

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

MASSES = [f"{age} kg" for age in AGES]
PRICES = [f"${age}" for age in AGES]


@pytest.mark.parametrize(
    ("training_values", "new_values", "expected_values", "expected_message"),
    [
        (MASSES, ["5 KG", "6kg", "7", None], [5, 6, 7, np.nan], ""),
        (MASSES, ["5 kg"] * 20 + ["6 lb"], None, "'kg' in training, but has values in 'lb'"),
        ([*MASSES, "9 lb"], ["5 kg", "6 kg", "9 lb"], [5, 6, np.nan], "'9 lb' in row 3"),
        ([*MASSES, "9 lb"], ["9 lb"], None, "'lb'"),
        (MASSES, pd.to_timedelta([1], "h"), None, "hours"),
        (PRICES, ["USD 5", "US$6"], [5, 6], ""),
        (PRICES, ["€5"], None, "'€'"),
        (AGES, ["5 kg", "6 lb"], None, "mixes"),
        (AGES, ["5 kg"], [5], "Check that they agree"),
    ],
)
def test_unit_is_compared_with_the_training_unit(training_values, new_values, expected_values, expected_message):
    assert_coerced(training_values, new_values, expected_values, expected_message)


def test_mixed_units_are_named_in_a_warning():
    values = [f"{age} {unit}" for age in AGES for unit in ("kg", "lb")]
    _, messages = capture_messages(lambda: infer_table({"c": values}))
    assert "mixes 'kg' and 'lb'" in messages


def test_column_is_numeric_despite_a_few_values_without_the_unit():
    powers = np.random.default_rng(0).uniform(40, 200, 500).round(1)
    values = [f"{power} bhp" for power in powers] + ["0", "0", "0", " bhp"]
    pd.DataFrame({"power": values, "y": range(504)}).to_csv("cars.csv", index=False)
    assert cuvee.read_table("cars.csv")["power"].to_list() == [*powers, 0, 0, 0, None]


def test_predict_rejects_a_feature_in_another_unit():
    rng = np.random.default_rng(0)
    masses = rng.integers(40, 100, 300)
    table = pd.DataFrame({"mass": [f"{mass} kg" for mass in masses], "y": masses + rng.normal(size=300)})
    run_fit(table, "--effort=fast")
    Path("new.csv").write_text("mass,row\n150 lb,1\n160 lb,2\n")

    result = run_command("predict", "m", "new.csv")

    assert result.returncode == 2
    assert "kg" in result.stderr
    assert "lb" in result.stderr


def test_evaluate_rejects_a_target_in_another_unit():
    x = np.random.default_rng(0).uniform(1, 9, 40)
    run_fit(pd.DataFrame({"x": x, "y": [f"{value:.1f} kg" for value in x]}), "--effort=fast")
    Path("new.csv").write_text("x,y\n1,2 lb\n2,4 lb\n")

    result = run_command("evaluate", "m", "new.csv")

    assert result.returncode == 2
    assert "'lb'" in result.stderr
