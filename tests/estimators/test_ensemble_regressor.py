"""The losses and the intervals of `CuveeRegressor` reject invalid arguments."""

import numpy as np
import pytest

from cuvee import CuveeError
from tests.support.models import make_regressor
from tests.support.training_problems import make_quadratic_problem


@pytest.mark.parametrize(
    ("parameters", "min_target", "message"),
    [
        ({"loss": "gamma"}, 0, "positive target"),
        ({"loss": "tweedie"}, -1, "(never |non-?)negative"),
        ({"loss": "squared_log_error"}, -1, "(never |non-?)negative"),
        ({"tweedie_power": 1.2}, 1, "no effect"),
        ({"loss": "tweedie", "tweedie_power": 3}, 1, "tweedie_power"),
    ],
)
def test_invalid_loss_parameter_or_target_sign_raises(parameters, min_target, message):
    with pytest.raises(CuveeError, match=message):
        make_regressor(**parameters).fit(np.eye(9), np.arange(9) + min_target)


def test_coverage_as_a_percentage_raises():
    X, y = make_quadratic_problem(seed=0)
    model = make_regressor(effort="fast").fit(X, y)
    with pytest.raises(CuveeError, match="coverage"):
        model.predict_interval(X, 90)
