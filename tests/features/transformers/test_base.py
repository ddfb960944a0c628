"""The contract of `FeatureTransformer`, checked on every subclass."""

import datetime
import functools
import importlib
import inspect
import math
import pickle
import pkgutil
from unittest import mock

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cuvee
from cuvee.data.column import NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.features import transformers
from cuvee.features.transformers.arithmetic import ArithmeticFeature
from cuvee.features.transformers.base import FeatureTransformer
from cuvee.features.transformers.category_interaction import CategoryInteraction
from cuvee.features.transformers.inputs import RowInputs
from cuvee.features.transformers.whitened_pca import WhitenedPCA
from cuvee.model.serialization.model_file import deserialize_model, serialize_model

FEE_WORDS = ["free", "waived"]
TERMS = ["good", "bad", "late", "fresh", "small", "cheap", "noisy", "clean"]
CITIES = [f"city {index}" for index in range(40)]
ENGINEERED_FEATURES = [
    ArithmeticFeature("price", "/", "count"),
    CategoryInteraction("city", "color"),
    WhitenedPCA(["price", "count"], np.array([[5.0, 2], [1, 0], [9, 4]]), np.array([[0.5, 0.5], [1, -2]])),
]
SCHEMA = {"price": float, "count": float, "fee": str, "city": str, "color": str, "day": pl.Date, "review": str}
FIRST_DAY = datetime.date(2020, 1, 1)

ROWS = st.fixed_dictionaries(
    {
        "price": st.none() | st.floats(-20, 40),
        "count": st.none() | st.integers(0, 6).map(float),
        "fee": st.none() | st.sampled_from(FEE_WORDS) | st.integers(0, 99).map(str),
        "city": st.none() | st.sampled_from([*CITIES, "unseen"]),
        "color": st.none() | st.sampled_from(["red", "green", "unseen"]),
        "day": st.none() | st.dates(datetime.date(2015, 1, 1), datetime.date(2030, 1, 1)),
        "review": st.lists(st.sampled_from([*TERMS, "unseen"]), max_size=6).map(" ".join),
    }
)


def find_transformer_types():
    """Return every concrete transformer class in the package, so that a new one cannot go untested."""
    modules = [
        importlib.import_module(f"{transformers.__name__}.{module.name}")
        for module in pkgutil.iter_modules(transformers.__path__)
    ]
    classes = {value for module in modules for _, value in inspect.getmembers(module, inspect.isclass)}
    concrete = [cls for cls in classes if issubclass(cls, FeatureTransformer) and not inspect.isabstract(cls)]
    return sorted(concrete, key=lambda cls: cls.__name__)


@functools.cache
def fit_model():
    """Fit a model whose encoder has a transformer of every class."""
    rng = np.random.default_rng(0)
    row_count = 600
    reviews = [" ".join(rng.choice(TERMS, 6)) for _ in range(row_count)]
    X = pl.DataFrame(
        {
            "price": rng.uniform(1, 9, row_count),
            "count": rng.integers(0, 5, row_count).astype(float),
            "fee": [rng.choice(FEE_WORDS) if rng.random() < 0.2 else str(rng.integers(99)) for _ in range(row_count)],
            "city": rng.choice(CITIES, row_count),
            "color": rng.choice(["red", "green"], row_count),
            "day": [FIRST_DAY + datetime.timedelta(int(days)) for days in rng.integers(1500, size=row_count)],
            "review": reviews,
        }
    )
    y = X["price"].to_numpy() + [3 * review.count("good") for review in reviews]
    proposals = [[(ENGINEERED_FEATURES, np.inf)]]
    with mock.patch("cuvee.training.feature_selection.propose_engineered_features", return_value=proposals):
        return cuvee.CuveeRegressor(learners="ridge", text=["review"], random_state=0).fit(X, y)


@functools.cache
def build_onnx_session(transformer_index):
    """Return a session whose only output is the features of one transformer."""
    onnxruntime = pytest.importorskip("onnxruntime")
    from cuvee.features.onnx_encoder import OnnxInputs, declare_inputs
    from cuvee.utils.onnx_builder import DOUBLE, GraphBuilder

    encoder = fit_model().ensemble_.encoder
    graph = GraphBuilder(encoder.schema.column_names)
    outputs = encoder.transformers[transformer_index].to_onnx(
        OnnxInputs(encoder, declare_inputs(graph, encoder.schema))
    )
    graph.add_output("features", graph.concatenate_columns(outputs), DOUBLE, len(outputs))
    return onnxruntime.InferenceSession(graph.build_model({}).SerializeToString())


def transform_with_onnx(transformer_index, X):
    session = build_onnx_session(transformer_index)
    inputs = {}
    for name, column in X.to_dict().items():
        if column.dtype == pl.String:
            inputs[name] = column.fill_null("").to_numpy().astype(object)
        elif column.dtype == pl.Date:
            inputs[name] = column.dt.epoch("s").cast(float).to_numpy()
        else:
            inputs[name] = column.to_numpy()
    return session.run(None, inputs)[0].T


def to_row_inputs(encoder, table, row_index):
    row = RowInputs(encoder.schema)
    inputs = encoder.build_inputs(table)
    for name, column in table.columns.items():
        if isinstance(column, NumericColumn):
            row.values[name] = float(column.values[row_index])
        else:
            row.values[name] = column.categories[column.codes[row_index]] or math.nan
    for name in encoder.category_encoders_by_column:
        row.category_codes[name] = int(inputs.get_category_codes(name)[row_index])
    return row


@pytest.mark.parametrize("transformer_type", find_transformer_types(), ids=lambda cls: cls.__name__)
@settings(max_examples=15)
@given(rows=st.lists(ROWS, min_size=1, max_size=6))
def test_every_path_computes_the_same_features(transformer_type, rows):
    encoder = fit_model().ensemble_.encoder
    X = pl.DataFrame(rows, schema=SCHEMA)
    table = encoder.schema.coerce_table(X)
    indices = [index for index, transformer in enumerate(encoder.transformers) if type(transformer) is transformer_type]
    assert indices, f"fit_model must use a {transformer_type.__name__}"
    for transformer_index in indices:
        transformer = encoder.transformers[transformer_index]
        expected = np.array(transformer.transform(encoder.build_inputs(table)))
        assert expected.shape == (len(transformer.features), len(rows))

        source_table = Table({name: table.columns[name] for name in transformer.source_columns}, len(X), table.schema)
        restored = pickle.loads(pickle.dumps(transformer))
        np.testing.assert_array_equal(restored.transform(encoder.build_inputs(source_table)), expected)
        np.testing.assert_allclose(transform_with_onnx(transformer_index, X), expected, rtol=1e-5, atol=1e-5)
        for row_index, row in enumerate(rows):
            alone = transformer.transform(encoder.build_inputs(table[row_index : row_index + 1]))
            np.testing.assert_array_equal(np.ravel(alone), expected[:, row_index])
            if row["fee"] not in FEE_WORDS:  # a word needs parsing, so its row never takes the single-row path
                row_values = transformer.transform_row(to_row_inputs(encoder, table, row_index))
                np.testing.assert_array_equal(row_values, expected[:, row_index])


@settings(max_examples=10)
@given(rows=st.lists(ROWS, min_size=1, max_size=6))
def test_a_model_file_restores_every_transformer(rows):
    model = fit_model()
    encoder = model.ensemble_.encoder
    restored = deserialize_model(serialize_model(model.to_saved_model()), "model").model.encoder
    table = encoder.schema.coerce_table(pl.DataFrame(rows, schema=SCHEMA))
    feature_indices = range(len(encoder.features))
    assert restored.features == encoder.features
    np.testing.assert_array_equal(
        restored.compute_raw_features(table, feature_indices), encoder.compute_raw_features(table, feature_indices)
    )
