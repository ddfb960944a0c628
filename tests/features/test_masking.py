"""No numeric value of an individual row is stored verbatim."""

import numpy as np
import pandas as pd
import pytest

from cuvee.features.masking import mask_order_statistics
from cuvee.features.transformers.whitened_pca import WhitenedPCA
from tests.support.models import make_regressor
from tests.support.saved_models import serialize_model


def read_float64_at_every_offset(content):
    value_count = (len(content) - 8) // 8
    return np.concatenate([np.frombuffer(content, "f8", value_count, offset) for offset in range(8)])


@pytest.mark.parametrize("scale", [1e-300, 1, 1e290])
def test_masking_preserves_order_and_range(scale):
    rng = np.random.default_rng(0)
    sorted_values = np.sort(np.r_[rng.lognormal(size=50), [2.0] * 9]) * scale
    unique_values = np.unique(sorted_values)

    masked = mask_order_statistics(sorted_values, unique_values)

    assert (np.diff(masked) > 0).all()
    assert masked[0] < unique_values[0]
    assert masked[-1] > unique_values[-1]
    # A frequent value is stored verbatim, unless it is large enough to be an account number.
    expected_unmasked = [2.0 * scale] if scale <= 1 else []
    assert masked[np.isin(masked, unique_values)].tolist() == expected_unmasked


@pytest.mark.usefixtures("in_temporary_directory")
@pytest.mark.parametrize(("row_count", "effort"), [(40, "default"), (40_000, "fast")])
@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_no_value_of_a_unique_numeric_column_is_stored(row_count, effort, loss):
    rng = np.random.default_rng(0)
    correlated_values = rng.normal(size=(row_count, 1)) + rng.normal(size=(row_count, 5)) / 9
    table = pd.DataFrame(correlated_values, columns=list("abcde"))
    table["account"] = rng.choice(10**9, row_count, replace=False) + 10**9
    table["callback"] = rng.choice(rng.choice(10**9, row_count // 8) + 5 * 10**9, row_count)
    table["single_value"] = np.where(np.arange(row_count) == 3, 5_551_234_567, np.nan)
    y = table["a"] - table["b"] + 50

    model = make_regressor(loss=loss, effort=effort).fit(table, y)

    stored_values = read_float64_at_every_offset(serialize_model(model))
    training_values = np.concatenate([table.to_numpy().ravel(), y])
    assert np.isin(training_values, stored_values).mean() < 1e-4


def test_pca_limits_are_not_training_values():
    rng = np.random.default_rng(0)
    X = 5 * rng.normal(size=(800, 1)) + rng.normal(size=(800, 6)) / 5

    model = make_regressor(learners="trees").fit(X, X @ [1, -1, 1, -1, 1, -1])

    (pca,) = model.ensemble_.encoder.find_transformers(WhitenedPCA)
    assert not np.isin(pca.limits, X).any()
