"""The distribution of the dropout mask. test_step.py checks that the kernels use the same mask as the reference."""

import numpy as np

from tests.support.reference import build_dropout_mask


def test_units_are_dropped_independently_at_the_requested_rate():
    is_dropped = build_dropout_mask(seed=7, layer_index=1, row_count=20_000, width=16, rate=0.3) == 0
    np.testing.assert_allclose(is_dropped.mean(axis=0), 0.3, atol=0.015)
    assert np.abs(np.corrcoef(is_dropped.T) - np.eye(16)).max() < 0.03
