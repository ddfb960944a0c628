"""Ensembles that are trained on SciPy sparse matrices."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline

import cuvee
from tests.support.commands import run_predict, save_for_commands
from tests.support.models import make_classifier, make_regressor

ACTIVE_COLUMN_COUNT = 300
INDICATORS_PER_ROW = 12


def make_wide_problem(rng, row_count, column_count):
    """Return a CSR matrix and a target that is nonlinear in the dense column 0 and linear in the other columns."""
    x = rng.normal(size=row_count)
    active_columns = rng.choice(np.arange(1, column_count), ACTIVE_COLUMN_COUNT, replace=False)
    active_indices = rng.integers(ACTIVE_COLUMN_COUNT, size=(row_count, INDICATORS_PER_ROW))
    coefficients = rng.normal(0, 0.4, ACTIVE_COLUMN_COUNT)
    row_indices = np.arange(row_count).repeat(INDICATORS_PER_ROW + 1)
    column_indices = np.c_[np.zeros(row_count, int), active_columns[active_indices]].ravel()
    values = np.c_[1000 * x, np.ones(active_indices.shape)].ravel()
    X = sparse.coo_array((values, (row_indices, column_indices)), (row_count, column_count))
    return X.tocsr(), np.abs(2 * x) + coefficients[active_indices].sum(axis=1)


@pytest.mark.parametrize("matrix_type", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array, sparse.dok_array])
@pytest.mark.parametrize("row_count", [40, 600])
def test_narrow_matrix_gives_the_same_model_as_a_dense_array(matrix_type, row_count):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(row_count, 6)) * (rng.random((row_count, 6)) < 0.4)
    X[3, 2] = np.nan
    y = X[:, 0] * X[:, 1] + X[:, 3]

    dense_model = make_regressor(effort="fast").fit(X, y)
    sparse_model = make_regressor(effort="fast").fit(matrix_type(X), y)

    expected = dense_model.predict(X)
    np.testing.assert_array_equal(sparse_model.predict(matrix_type(X)), expected)
    np.testing.assert_array_equal(sparse_model.predict(X), expected)
    np.testing.assert_array_equal(dense_model.predict(matrix_type(X)), expected)


@pytest.mark.parametrize("row_count", [5000, 40_000])
def test_wide_matrix_is_learned_without_being_densified(row_count, rng, seed):
    X, y = make_wide_problem(rng, row_count + 500, 5_000_000)
    make_regressor(seed, effort="fast").fit(X[:400], y[:400])  # so that compilation's memory is not traced

    tracemalloc.start()
    try:
        model = make_regressor(seed, effort="fast").fit(X[500:], y[500:])
        predictions = model.predict(X[:500])
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert r2_score(y[:500], predictions) > 0.9
    assert peak_bytes < 5e7 + 5000 * row_count
    assert model.n_features_in_ == 5_000_000
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X[:500]), predictions)


@pytest.mark.usefixtures("in_temporary_directory")
def test_wide_model_predicts_from_any_source_and_exports_and_reports():
    X, y = make_wide_problem(np.random.default_rng(0), 1500, 700)
    model = make_regressor().fit(X, y)
    X_dense = X[:30].toarray()
    X_dense[0, 1:] = 0
    X_dense[1, :300] = np.nan

    expected = model.predict(sparse.csc_matrix(X_dense))
    np.testing.assert_array_equal(model.predict(X_dense), expected)

    save_for_commands(model)
    predictions, _ = run_predict(pd.DataFrame(X_dense).add_prefix("c"), "--explain")
    np.testing.assert_allclose(predictions["prediction"], expected, rtol=1e-5)

    report = cuvee.evaluate(model, X, y)
    assert report.metrics["data"]["has_seen_these_rows"]
    assert "terms in sparse columns" in report.to_html()
    assert {entry["column"] for entry in report.metrics["importance"][:2]} == {"x0", "sparse columns"}

    model.to_onnx("m.onnx")
    session = pytest.importorskip("onnxruntime").InferenceSession("m.onnx")
    np.testing.assert_allclose(session.run(None, {"X": X_dense})[0], expected, atol=0.01)


def test_invalid_matrices_are_rejected():
    X, y = make_wide_problem(np.random.default_rng(0), 300, 700)
    model = make_regressor(effort="fast").fit(X, y)
    X_infinite = X.copy()
    X_infinite.data[5] = np.inf
    infinity_message = f"'x{X.indices[5]}' holds infinity"

    with pytest.raises(cuvee.CuveeError, match="X has 699 features, but Cuvee is expecting 700"):
        model.predict(X[:, :699])
    with pytest.raises(cuvee.CuveeError, match="'x0' does not hold numbers"):
        model.predict(np.full((2, 700), "a"))
    with pytest.raises(cuvee.CuveeError, match=infinity_message):
        model.predict(X_infinite)
    with pytest.raises(cuvee.CuveeError, match=infinity_message):
        make_regressor().fit(X_infinite, y)
    with pytest.raises(cuvee.CuveeError, match="does not apply to a sparse matrix"):
        make_regressor(categorical=[3]).fit(X, y)
    with pytest.raises(cuvee.CuveeError, match="Complex"):
        make_regressor().fit(X * 1j, y)


@pytest.mark.parametrize("X", [sparse.csr_array((40, 1000)), sparse.eye_array(40, 1000)], ids=["zeros", "identity"])
def test_matrix_without_a_recurring_column_predicts_the_mean(X):
    y = np.random.default_rng(0).normal(5, 1, size=40)

    predictions = make_regressor(effort="fast").fit(X, y).predict(X)

    assert np.ptp(predictions) < 1e-6
    assert predictions[0] == pytest.approx(y.mean(), abs=0.1)


@pytest.mark.parametrize("is_skewed", [False, True])
def test_weighted_sum_of_sparse_counts_is_learned(is_skewed, rng, seed):
    X = sparse.random_array((4000, 400), density=0.008, rng=rng).tocsr()
    X.data = rng.integers(1, 20, X.nnz).astype(float)
    coefficients = rng.lognormal(0, 1.5, 400) if is_skewed else rng.uniform(1, 5, 400)
    y = X @ coefficients + rng.normal(size=4000)

    model = make_regressor(seed).fit(X[:3000], y[:3000])

    assert r2_score(y[3000:], model.predict(X[3000:])) > 0.995


def test_pipeline_with_a_hashing_vectorizer_is_learned_and_evaluated(rng, seed):
    y = rng.integers(3, size=900)
    texts = [f"class{label} " + " ".join(f"w{index}" for index in rng.integers(500, size=9)) for label in y]

    pipeline = make_pipeline(HashingVectorizer(), make_classifier(seed, effort="fast")).fit(texts[:700], y[:700])

    assert cuvee.evaluate(pipeline, texts[700:], y[700:]).metrics["test"]["accuracy"] > 0.97
