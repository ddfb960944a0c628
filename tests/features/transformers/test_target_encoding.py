import numpy as np
import polars as pl

from tests.support.models import make_regressor


def test_high_cardinality_column_is_learned(rng, seed):
    codes = rng.integers(100_000, size=300_000)
    effects = rng.normal(size=100_000)
    X = pl.DataFrame({"shop": codes}).cast(pl.String)
    y = effects[codes] + 0.5 * rng.normal(size=len(codes))
    train_count = len(codes) - 9000

    model = make_regressor(seed, effort="fast").fit(X[:train_count], y[:train_count])

    # A category with a single training row is not stored, so its test rows are excluded.
    training_row_counts = np.bincount(codes[:train_count], minlength=100_000)
    is_scored = training_row_counts[codes[train_count:]] != 1
    assert model.score(X[train_count:].filter(is_scored), y[train_count:][is_scored]) > 0.6


def test_high_cardinality_column_does_not_leak_the_target(rng, seed):
    X = pl.DataFrame({"shop": rng.integers(2000, size=6000)}).cast(pl.String)
    y = rng.normal(size=6000)

    model = make_regressor(seed, effort="fast").fit(X[:4000], y[:4000])

    assert model.score(X[4000:], y[4000:]) > -0.02


def test_category_dominated_by_one_heavy_row_has_no_target_encoding():
    rng = np.random.default_rng(0)
    X = {"job": [f"job{row // 2}" for row in range(200)]}
    y = rng.normal(size=100).repeat(2)
    weights = np.ones(200)
    weights[1:20:2] = 1e-6  # the second row of job0 to job9

    encoder = make_regressor(effort="fast").fit(X, y, weights).ensemble_.encoder

    (category_encoder,) = encoder.category_encoders
    (target_encoder,) = encoder.transformers
    has_encoding = target_encoder.target_encodings[1, :-1] != 0
    expected = [int(category.removeprefix("job")) >= 10 for category in category_encoder.categories]
    assert has_encoding.tolist() == expected
