"""Fitting prediction intervals."""

import numpy as np
import pytest

from tests.support.models import make_regressor
from tests.support.training_problems import make_sine_samples


def compute_coverage(intervals, y):
    lower, upper = intervals.T
    return np.mean((lower <= y) & (y <= upper))


def compute_heteroscedastic_target(sample):
    return sample.signal + sample.noise * np.where(sample.X[:, 3] > 0, 1, 0.2)


def test_intervals_reach_their_coverage_and_widen_with_the_noise(seed):
    train, test = make_sine_samples(seed)
    model = make_regressor(seed).fit(train.X, compute_heteroscedastic_target(train))
    y_test = compute_heteroscedastic_target(test)
    for coverage, tolerance in [(0.5, 0.07), (0.9, 0.04)]:  # the sampling error is largest at 0.5
        intervals = model.predict_interval(test.X, coverage)
        assert compute_coverage(intervals, y_test) == pytest.approx(coverage, abs=tolerance)

    widths = np.diff(model.predict_interval(test.X, 0.9))
    assert widths[test.X[:, 3] > 0.5].mean() > 2 * widths[test.X[:, 3] < -0.5].mean()


@pytest.mark.parametrize(("limit", "sign"), [(0, 1), (10, -1)])
def test_intervals_cover_a_point_mass_at_the_target_limit(limit, sign, seed, rng):
    X = rng.normal(size=(6000, 3))
    y = limit + sign * np.maximum(X[:, 0] - 1 + rng.normal(0, 0.5, 6000), 0)
    model = make_regressor(seed).fit(X[:4000], y[:4000], time=np.arange(4000))
    assert 0.87 < compute_coverage(model.predict_interval(X[4000:]), y[4000:]) < 0.97
