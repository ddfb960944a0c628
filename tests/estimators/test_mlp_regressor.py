"""The losses of `MLPRegressor`."""

import numpy as np
import pytest

from cuvee import MLPRegressor


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [({"loss": "absolute_error"}, 0), ({"loss": "quantile", "quantile": 0.9}, 10), ({"loss": "poisson"}, 2)],
)
def test_constant_feature_predicts_the_minimizer_of_the_loss(parameters, expected, seed):
    model = MLPRegressor(
        learning_rate="cosine", learning_rate_init=0.02, n_iter_no_change=200, random_state=seed, **parameters
    )
    model.fit(np.ones((200, 1)), np.tile([0, 0, 0, 0, 10], 40))
    assert model.predict([[1]])[0] == pytest.approx(expected, abs=0.1)
