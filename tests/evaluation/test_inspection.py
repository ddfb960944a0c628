"""Permutation importance, partial dependence and the highest-loss rows, on a known signal."""

import numpy as np
import pytest

from tests.support.evaluation_data import fit_and_evaluate
from tests.support.models import make_regressor
from tests.support.samples import make_shops


def test_importance_effects_and_highest_loss_rows_follow_the_data(seed):
    shops, targets = make_shops(seed)
    sales = targets["sales"].scatter(305, 99.0)  # an outlier in the sixth test row

    metrics = fit_and_evaluate(make_regressor(seed, effort="fast"), shops, sales).metrics

    first, *next_two = (entry["column"] for entry in metrics["importance"][:3])
    assert first == "area"
    assert sorted(next_two) == ["kind", "staff"]
    area_effect = metrics["effects"][0]
    minimum_index = np.argmin(area_effect["lines"]["sales"])
    assert area_effect["values"][minimum_index] == pytest.approx(4, abs=1)
    assert metrics["worst_rows"][0]["row"] == 6
    assert metrics["worst_rows"][0]["true"] == [99]
    assert metrics["data"]["giveaway_columns"] == []
