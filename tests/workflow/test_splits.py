"""The choice of the test rows."""

import numpy as np
import polars as pl
import pytest

from tests.support.commands import run_fit
from tests.support.samples import SHOPS, TARGETS

pytestmark = pytest.mark.usefixtures("in_temporary_directory")


def test_table_sorted_by_date_is_tested_on_its_latest_rows():
    SHOPS.with_columns(TARGETS["sales"]).sort("since").write_csv("dated.csv")

    metrics, _ = run_fit("dated.csv", "--effort=fast", target="sales")
    assert metrics["tested_on"] == "the latest 20% by 'since'"
    assert min(entry["row"] for entry in metrics["worst_rows"]) > 315

    metrics, _ = run_fit("dated.csv", "--effort=fast", "--random-split", target="sales")
    assert "cross-validation" in metrics["tested_on"]

    metrics, _ = run_fit("dated.csv", "--effort=fast", "--cv=3", target="sales")
    assert metrics["test"]["rows"] == pytest.approx(200, abs=3)


@pytest.mark.parametrize(("identifier", "prefix"), [(None, ""), ("id", ""), ("serial", ""), ("text", "r")])
@pytest.mark.parametrize("distinct_row_count", [150, 600])
def test_random_labels_on_duplicated_rows_score_at_chance(identifier, prefix, distinct_row_count, seed, rng):
    table = pl.DataFrame(rng.normal(size=(distinct_row_count, 5)))
    table = table.with_columns(y=pl.Series(rng.choice(["a", "b"], distinct_row_count)))
    table = table[np.arange(distinct_row_count).repeat(5)]
    if identifier:
        tags = [f"{prefix}{index}" for index in range(len(table))]
        table = table.with_row_index(identifier).with_columns(tag=pl.Series(tags))
    table.write_csv("noise.csv")

    metrics, output = run_fit("noise.csv", "--effort=default", f"--seed={seed}")

    assert metrics["test"]["accuracy"] == pytest.approx(0.5, abs=0.12)
    assert "learnt nothing" in output
