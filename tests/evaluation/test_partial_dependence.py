"""The partial dependence curves under `effects` in metrics.json."""

import numpy as np
import pandas as pd

from tests.support.evaluation_data import fit_and_evaluate
from tests.support.models import make_regressor


def test_ordered_dtype_keeps_its_order_and_extreme_categories_are_retained(seed, rng):
    metals = ["tin", "bronze", "silver", "gold"]
    towns = np.array([f"{first}{second}x" for first in "abcdef" for second in "abcdef"])
    metal_codes = rng.integers(4, size=6000)
    town_codes = (36 * rng.random(6000) ** 2).astype(int)  # the last towns are the rarest
    X = pd.DataFrame({"metal": pd.Categorical.from_codes(metal_codes, metals, ordered=True), "town": towns[town_codes]})
    town_effects = np.zeros(36)
    town_effects[34:] = [-12, 12]
    y = np.array([0, 9, 1, 5])[metal_codes] + town_effects[town_codes] + rng.normal(size=6000)

    report = fit_and_evaluate(make_regressor(seed, effort="fast"), X, y, train_row_count=4000)

    grids = {effect["column"]: effect["values"] for effect in report.metrics["effects"]}
    assert grids["metal"] == metals
    assert grids["town"][0] == towns[35]
    assert grids["town"][-1] == towns[34]
