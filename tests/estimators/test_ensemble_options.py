"""The hyperparameter overrides, `learners` and `recipes` of an ensemble."""

import numpy as np
import pytest

from cuvee import CuveeError
from tests.support.models import make_regressor
from tests.support.training_problems import make_sine_samples

TRAIN, TEST = make_sine_samples(seed=0)


@pytest.fixture(scope="module")
def default_predictions():
    return make_regressor(effort="fast").fit(TRAIN.X, TRAIN.y).predict(TEST.X)


@pytest.mark.parametrize(
    "overrides",
    [
        {"members": 1},
        {"width": 9},
        {"width": [5, 6]},
        {"depth": 1},
        {"epochs": 2},
        {"learning_rate": 0.01},
        {"batch_size": 8},
        {"dropout": 0.5},
    ],
    ids=str,
)
def test_override_changes_the_predictions_and_they_are_repeatable(overrides, default_predictions):
    model = make_regressor(effort="fast", **overrides).fit(TRAIN.X, TRAIN.y)
    predictions = model.predict(TEST.X)
    assert np.abs(predictions - default_predictions).max() > 1e-3
    np.testing.assert_array_equal(model.predict(TEST.X), predictions)


@pytest.mark.parametrize(
    ("overrides", "expected"), [({"width": 9}, (9, 9, 9)), ({"width": [5, 6]}, (5, 6)), ({"depth": 1}, (32,))]
)
def test_overrides_set_the_member_count_and_the_layer_sizes(overrides, expected):
    model = make_regressor(effort="fast", members=3, **overrides).fit(TRAIN.X[:200], TRAIN.y[:200])
    assert [member.network.architecture.hidden_layer_sizes for member in model.ensemble_.members] == [expected] * 3


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"learners": ["forest"]}, "learner 'forest'"),
        ({"learners": []}, "empty"),
        ({"learners": ["trees"], "loss": "quantile"}, "Only networks"),
        ({"learners": ["trees"], "epochs": 3}, "epochs.* networks"),
        ({"recipes": [{"learner": "trees", "depth": 11}]}, "depth.* must be"),
        ({"recipes": [{"learner": "trees", "cuts": 2.5}]}, "whole number|integer"),
        ({"recipes": [{"learner": "ridge", "units": 0.5}]}, "units.* must be"),
    ],
)
def test_invalid_learners_or_recipes_raise(parameters, message):
    with pytest.raises(CuveeError, match=message):
        make_regressor(**parameters).fit(TRAIN.X[:40], TRAIN.y[:40])
