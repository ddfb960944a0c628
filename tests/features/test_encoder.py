import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cuvee.data.schema.inference import infer_table
from cuvee.features.encoder_fitting import EncoderConfig, fit_encoder
from tests.support.models import make_regressor


@given(
    values=st.lists(st.floats(-1e200, 1e200) | st.just(np.nan), min_size=1, max_size=60),
    unseen_value=st.floats(-1e300, 1e300),
    bin_count=st.integers(2, 20),
)
def test_numbers_encode_within_bounds_and_in_order(values, unseen_value, bin_count):
    row_count = len(values)
    targets = np.zeros((1, row_count))
    weights = np.ones(row_count)
    fold_indices = np.zeros(row_count, int)
    encoder, _ = fit_encoder(infer_table(np.c_[values]), targets, weights, fold_indices, EncoderConfig(bin_count))
    sorted_values = np.sort([unseen_value, *values])

    data = encoder.transform(encoder.schema.coerce_table(sorted_values[:, None]))

    assert (np.abs(data.dense) <= 3).all()
    assert (data.bin_positions >= 0).all()
    assert (data.bin_positions < encoder.bin_counts).all()
    assert (np.diff(data.bin_positions[~np.isnan(sorted_values)], axis=0) >= 0).all()


def test_fractional_seconds_of_a_timestamp_are_not_rounded_away(rng, seed):
    fractions = rng.random(500)
    X = 1.7e9 + fractions[:, None]
    y = np.sin(6 * fractions)

    assert make_regressor(seed, effort="fast").fit(X, y).score(X, y) > 0.99
