"""MLP parameters that are invalid, or that have no effect."""

import pytest

from cuvee import CuveeError, MLPRegressor
from tests.support.training_problems import make_mlp_problem

X, _, Y = make_mlp_problem(seed=0)


@pytest.mark.parametrize(
    ("parameters", "invalid_name"),
    [
        ({"leak": 0.2}, "leak"),
        ({"quantile": 0.1}, "quantile"),
        ({"huber_delta": 2.0}, "huber_delta"),
        ({"solver": "lbfgs", "dropout": 0.1}, "dropout"),
        ({"solver": "lbfgs", "precision": "bfloat16"}, "precision"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"hidden_layer_sizes": (4, 0)}, "hidden_layer_sizes"),
    ],
)
def test_inapplicable_parameter_raises(parameters, invalid_name):
    with pytest.raises(CuveeError, match=invalid_name):
        MLPRegressor(**parameters).fit(X, Y)


def test_parameter_that_scikit_learn_ignores_gives_a_warning():
    with pytest.warns(UserWarning, match="momentum, learning_rate"):
        MLPRegressor(momentum=0.5, learning_rate="adaptive", max_iter=1, random_state=0).fit(X, Y)
