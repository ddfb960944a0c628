"""The encoding of numeric columns, against NumPy."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cuvee.engine.ops.encoding import _BLOCK_ROW_COUNT, _encode_numbers_kernel
from tests.support.guards import copy_to_guarded_memory


@given(
    row_count=st.integers(0, 150),
    bin_counts=st.lists(st.integers(1, 40), max_size=5),
    unbinned_count=st.integers(0, 3),
    seed=st.integers(0, 99),
)
def test_values_are_soft_clipped_and_interpolated_between_bin_edges(row_count, bin_counts, unbinned_count, seed):
    rng = np.random.default_rng(seed)
    column_count = len(bin_counts) + unbinned_count
    values = rng.choice([np.nan, np.inf, -np.inf, *rng.normal(size=30)], (column_count, row_count))
    ranges = np.tile([0.0, 1, -2, 2], (column_count, 1))  # center, scale, min, max
    bin_edges = np.sort(rng.uniform(-1, 1, (len(bin_counts), max(bin_counts, default=0) + 1)))
    dense = copy_to_guarded_memory(np.empty((row_count, column_count), np.float32))
    bin_positions = copy_to_guarded_memory(np.empty((row_count, len(bin_counts)), np.float32))

    # Call the kernel directly, so that its scratch arrays are guarded too.
    _encode_numbers_kernel(
        values=copy_to_guarded_memory(values),
        ranges=copy_to_guarded_memory(ranges),
        bin_edges=copy_to_guarded_memory(bin_edges),
        bin_counts=copy_to_guarded_memory(np.array(bin_counts, np.int64)),
        dense=dense,
        bin_positions=bin_positions,
        clipped_values=copy_to_guarded_memory(np.empty(_BLOCK_ROW_COUNT)),
        bin_indices=copy_to_guarded_memory(np.empty(_BLOCK_ROW_COUNT, np.uint64)),
    )

    clipped = np.nan_to_num(values).clip(-2, 2)
    np.testing.assert_allclose(dense.T, clipped / np.sqrt(1 + clipped**2 / 9), rtol=1e-6)
    for column, bin_count in enumerate(bin_counts):
        expected = np.interp(clipped[column], bin_edges[column, : bin_count + 1], np.arange(bin_count + 1))
        np.testing.assert_allclose(bin_positions[:, column], expected, atol=1.1e-3)
