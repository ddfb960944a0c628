"""Training an ensemble's boosted trees."""

import numpy as np

from tests.support.models import make_regressor


def test_trees_learn_poisson_means(seed, rng):
    X = rng.uniform(-2, 2, (4000, 2))
    means = np.exp(np.sign(X[:, 0]) + (X[:, 1] > 1))
    model = make_regressor(seed, loss="poisson", learners=["trees"]).fit(X, rng.poisson(means))
    assert np.median(np.abs(model.predict(X) / means - 1)) < 0.1
