"""Selecting the learners of an ensemble."""

import numpy as np
import pytest

from tests.support.models import make_regressor


@pytest.mark.parametrize("learners", [["trees"], ["ridge"], ["network"], ["ridge", "trees"]], ids="+".join)
@pytest.mark.parametrize("fit_option", ["none", "time", "sample_weight", "validation"])
def test_learners_parameter_restricts_the_members(learners, fit_option, seed, rng):
    X = rng.normal(size=(2400, 3))
    y = X[:, 0] + np.tanh(X[:, 1]) + 0.2 * rng.normal(size=2400)
    fit_arguments = {
        "none": {},
        "time": {"time": np.arange(300)},
        "sample_weight": {"sample_weight": np.arange(300) % 3},
        "validation": {"X_val": X[300:400], "y_val": y[300:400]},
    }[fit_option]
    model = make_regressor(seed, learners=learners).fit(X[:300], y[:300], **fit_arguments)
    assert model.ensemble_.get_learner_weights().keys() <= set(learners)
    assert model.score(X[400:], y[400:]) > 0.85

    lower, upper = model.predict_interval(X[400:]).T
    assert 0.75 < np.mean((lower <= y[400:]) & (y[400:] <= upper)) < 0.99
