"""A new transformer with fitted state works everywhere once it is listed in the registry."""

import pickle
from dataclasses import dataclass, replace
from unittest import mock

import numpy as np
import pandas as pd
import polars as pl
import pytest

import cuvee
from cuvee.features.transformers import registry
from cuvee.features.transformers.base import Feature, FeatureTransformer
from tests.support.models import make_regressor, predict_with_onnx

CENTER = (40.0, -7.0)


@dataclass(frozen=True)
class SquaredDistance(FeatureTransformer):
    """The squared distance of the point (east, north) from the centroid of the training rows."""

    centroid: tuple[float, float] | None = None

    @property
    def source_columns(self):
        return ["east", "north"]

    @property
    def features(self):
        return [Feature("squared distance")]

    @classmethod
    def propose(cls, context):
        return [cls()]

    def fit_transform(self, context):
        centroid = tuple(float(context.inputs.get_numbers(name).mean()) for name in self.source_columns)
        fitted = replace(self, centroid=centroid)
        return fitted, fitted.transform(context.inputs)

    def transform(self, inputs):
        east = inputs.get_numbers("east") - self.centroid[0]
        north = inputs.get_numbers("north") - self.centroid[1]
        return [east * east + north * north]

    def to_onnx(self, inputs):
        return self.transform(inputs)  # ONNX tensors support the same arithmetic


def make_points(row_count, rng):
    east, north = (rng.normal(center, 1, row_count) for center in CENTER)
    X = pl.DataFrame({"noise": rng.normal(size=row_count), "east": east, "north": north})
    return X, (east - CENTER[0]) ** 2 + (north - CENTER[1]) ** 2


@pytest.fixture(scope="module")
def training_rows(seed):
    return make_points(2000, np.random.default_rng(seed))


@pytest.fixture(scope="module")
def new_rows(seed):
    X, y = make_points(300, np.random.default_rng([seed, 1]))
    is_in_range = y < 6
    return X.filter(is_in_range), y[is_in_range]


@pytest.fixture(scope="module")
def model(training_rows, seed):
    """A linear model, which can learn the target only through the new feature."""
    with mock.patch.object(registry, "DEFAULT_TRANSFORMERS", [*registry.DEFAULT_TRANSFORMERS, SquaredDistance]):
        return make_regressor(seed, effort="fast", learners="ridge").fit(*training_rows)


def test_fit_stores_the_fitted_state(model, training_rows):
    X, _ = training_rows
    (transformer,) = model.ensemble_.encoder.find_transformers(SquaredDistance)
    assert transformer.centroid == pytest.approx((X["east"].mean(), X["north"].mean()))


def test_predict_uses_the_feature(model, training_rows, new_rows, seed):
    model_without_feature = make_regressor(seed, effort="fast", learners="ridge").fit(*training_rows)
    assert model_without_feature.score(*new_rows) < 0.1
    assert model.score(*new_rows) > 0.99


def test_pandas_and_a_pickled_copy_predict_the_same(model, new_rows):
    X, _ = new_rows
    restored = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(restored.predict(pd.DataFrame(X.to_dict(as_series=False))), model.predict(X))


def test_the_single_row_path_matches_the_batch(model, new_rows):
    X = new_rows[0].with_columns(pl.col("noise").clip(-1, 1))
    predictions = [model.ensemble_.predict_single_row(row) for row in X.to_dicts()]
    np.testing.assert_array_equal(np.concatenate(predictions).ravel(), model.predict(X))


def test_explain_attributes_the_feature_to_its_source_columns(model, new_rows):
    X, _ = new_rows
    explanation = model.explain(X)
    np.testing.assert_allclose(explanation.values.sum(axis=1) + explanation.base_values, model.predict(X), atol=1e-6)
    noise, east, north = np.abs(explanation.values).mean(axis=0)
    assert min(east, north) > 20 * noise


def test_onnx_matches_predict(model, new_rows, tmp_path):
    X, _ = new_rows
    model.to_onnx(tmp_path / "model.onnx")
    np.testing.assert_allclose(predict_with_onnx(tmp_path / "model.onnx", X), model.predict(X), atol=1e-4)


def test_save_refuses_a_transformer_that_has_no_struct(model, tmp_path):
    with pytest.raises(cuvee.CuveeError, match="cannot hold a SquaredDistance"):
        model.save(tmp_path / "model.cuvee")
    assert not list(tmp_path.iterdir())
