"""Target values that resemble missing-value codes, such as -9999."""

from functools import partial

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from tests.support.commands import run_fit
from tests.support.models import capture_messages, make_regressor


@pytest.mark.usefixtures("in_temporary_directory")
def test_missing_code_in_the_target_is_reported_once(seed, rng):
    x = rng.uniform(0, 1, 400)
    table = pd.DataFrame({"x": x, "y": np.where(np.arange(400) % 5 == 0, -200, (10 * x).round(1))})
    expected = "The target 'y' is exactly -200 in 80 of 400 rows"

    for source in (table, pl.from_pandas(table)):
        _, messages = capture_messages(partial(cuvee.fit, source, "y", effort="fast", cv=2, seed=seed))
        assert messages.count(expected) == 1
        _, messages = capture_messages(partial(make_regressor(seed, effort="fast").fit, source[["x"]], source["y"]))
        assert messages.count(expected) == 1

    options = ["--effort=fast", "--cv=2", f"--seed={seed}"]
    _, output = run_fit(table, *options)
    assert output.count(expected) == 1
    metrics, output = run_fit(table, *options, "--missing=-200")
    assert "exactly" not in output
    assert metrics["test"]["r2"] > 0.9
