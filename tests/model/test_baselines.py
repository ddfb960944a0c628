import numpy as np
import pytest

from tests.support.models import make_regressor


@pytest.mark.parametrize("heavy_weight", [30, 1e3, 1e9])
def test_target_quantiles_do_not_reveal_the_target_of_a_heavy_row(heavy_weight):
    x, y = np.random.default_rng(0).normal(size=(2, 300))
    y[0] = 7.123
    weights = np.r_[heavy_weight, np.ones(299)]

    model = make_regressor(effort="fast").fit({"x": x}, y, weights)

    assert np.abs(model.ensemble_.baselines.target_quantiles - y[0]).min() > 1
