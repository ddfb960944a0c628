"""A column that identifies rows is neither used nor stored."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.commands import run_fit

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

WRITERS = {
    "R row numbers": lambda table, path: table.set_axis(range(1, len(table) + 1)).to_csv(path),
    "parquet index": lambda table, path: table.sample(frac=1, random_state=0).to_parquet(path),
}


@pytest.mark.parametrize("index_format", WRITERS)
def test_row_number_is_not_a_feature(index_format, rng, seed):
    table = pd.DataFrame({"noise": rng.normal(size=200), "y": np.sort(rng.normal(size=200))})
    WRITERS[index_format](table, "table")
    metrics, _ = run_fit("table", f"--seed={seed}")
    assert metrics["test"]["r2"] < 0.3


def test_model_file_contains_no_email_address_that_occurs_once():
    rng = np.random.default_rng(0)
    user_names = [f"person{index % 900}" for index in range(1000)]
    emails = [f"{name}@example.com" for name in user_names]
    run_fit(pd.DataFrame({"email": emails, "x": rng.normal(size=1000), "y": rng.integers(30_000, 200_000, 1000)}))
    model_bytes = Path("m/model.cuvee").read_bytes()
    assert [name for name in user_names[100:900] if name.encode() in model_bytes] == []
