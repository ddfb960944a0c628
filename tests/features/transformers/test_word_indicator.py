"""Words that recur in a column of numbers or dates are features, and not missing values."""

import re

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_fit
from tests.support.models import make_regressor
from tests.support.saved_models import score_on_test_split

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


@pytest.mark.parametrize("dataframe_type", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize(
    ("words", "word_fraction"),
    [(["free", "unlimited"], 0.1), (["free", None], 0.2), (["free", "Max", "ask us", "n/d", "soon"], 0.7)],
)
def test_recurring_words_among_numbers_stay_distinct(words, word_fraction, dataframe_type, rng, seed):
    fees = rng.uniform(10, 100, 1200).round(1)
    word_indices = rng.integers(len(words), size=1200)
    is_word = rng.random(1200) < word_fraction
    values = np.where(is_word, np.array(words, object)[word_indices], fees.astype(str)).tolist()
    y = np.where(is_word, 150.0 * word_indices, fees)

    assert score_on_test_split(make_regressor(seed, effort="fast"), {"fee": values}, y, dataframe_type) > 0.99
    explanation = cuvee.load("m").explain({"fee": ["FREE", "50"]})
    np.testing.assert_allclose(explanation.values[:, 0] + explanation.base_values, [0, 50], atol=10)


def test_recurring_words_among_dates_stay_distinct_on_the_command_line(rng, seed):
    value_types = rng.choice(3, 600, p=[0.8, 0.1, 0.1])
    days = rng.integers(300, size=600)
    dates = (np.datetime64("2024-01-01") + days).astype(str)
    table = pd.DataFrame(
        {
            "ends": np.choose(value_types, [dates, "never", "pending"]),
            "x": rng.normal(size=600),
            "y": np.choose(value_types, [days + 0.5, 900, -500]),
        }
    )

    metrics, output = run_fit(table, "--effort=fast", "--cv=2", f"--seed={seed}")

    assert metrics["test"]["r2"] > 0.98
    assert re.search("('never', 'pending'|'pending', 'never') cannot be read as a date", output)
