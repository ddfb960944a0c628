"""The precision and the divergence of an ensemble's networks."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from cuvee import DivergenceError
from cuvee.training.learners.mlp import training_run
from tests.support.models import make_classifier, make_regressor
from tests.support.training_problems import make_odometer_problem, make_sine_samples


def compute_bfloat16_score_change(make_frame, row_count, seed, rng):
    """Return the test score in bfloat16 minus that in float32, on one dataset that is drawn from `rng`."""
    x = rng.normal(size=row_count + 500)
    categories = rng.choice(["a", "b", "c"], len(x))
    X = make_frame({"x": x, "category": categories})
    y = np.where(categories == "a", x, 0) + rng.normal(0, 0.3, len(x))
    scores = {}
    for precision in ("float32", "bfloat16"):
        model = make_regressor(seed, effort="fast", learners=["network"], precision=precision)
        model.fit(X[:row_count], y[:row_count])
        scores[precision] = model.score(X[row_count:], y[row_count:])
    return scores["bfloat16"] - scores["float32"]


@pytest.mark.parametrize(
    ("make_frame", "row_count", "dataset_count"),
    [(pd.DataFrame, 40, 5), (pl.DataFrame, 40_000, 1)],
    ids=["pandas-40", "polars-40000"],
)
def test_bfloat16_scores_as_float32_does(make_frame, row_count, dataset_count, seed, rng):
    """With 40 rows, rounding can change one fit's score in either direction, so the median change is bounded."""
    changes = [compute_bfloat16_score_change(make_frame, row_count, seed, rng) for _ in range(dataset_count)]
    assert 0 not in changes
    assert abs(np.median(changes)) < 0.02


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_default_precision_is_the_fastest_on_the_processor(precision, monkeypatch):
    monkeypatch.setattr(training_run, "FASTEST_PRECISION", precision)
    X, y = make_odometer_problem(np.random.default_rng(0), 200)
    default_model = make_regressor(learners=["network"]).fit(X, y)
    explicit_model = make_regressor(learners=["network"], precision=precision).fit(X, y)
    np.testing.assert_array_equal(default_model.predict(X), explicit_model.predict(X))


@pytest.mark.parametrize("make_model", [make_regressor, make_classifier])
def test_divergence_raises(make_model):
    train, _ = make_sine_samples(seed=0)
    with pytest.raises(DivergenceError, match="Lower learning_rate"):
        make_model(effort="fast", learning_rate=1e6).fit(train.X, train.classes)
