"""Binning and tree prediction, against NumPy."""

import numpy as np
import pytest

from cuvee.engine.gbdt.forest import bin_columns, predict_trees

pytestmark = pytest.mark.parametrize("row_count", [1, 255, 2049])


def test_bins_match_searchsorted(row_count, rng):
    columns = rng.normal(size=(4, row_count)).astype(np.float32)
    thresholds = np.c_[np.sort(rng.normal(size=(4, 255))), np.full(4, np.inf)].astype(np.float32)
    expected = list(map(np.searchsorted, thresholds, columns))
    np.testing.assert_array_equal(bin_columns(columns, thresholds), expected)


def test_scores_are_sums_of_leaf_values(row_count, rng):
    tree_count = 7
    depth = 3
    columns = rng.normal(size=(4, row_count)).astype(np.float32)
    feature_indices = rng.integers(4, size=(tree_count, depth))
    thresholds = rng.normal(size=(tree_count, depth)).astype(np.float32)
    leaf_values = rng.normal(size=(tree_count, 2, 2**depth)).astype(np.float32)

    is_right = columns[feature_indices] > thresholds[..., None]
    leaf_indices = (is_right << np.arange(depth)[:, None]).sum(axis=1)
    expected = sum(leaf_values[tree][:, leaf_indices[tree]] for tree in range(tree_count))
    assert predict_trees(columns, feature_indices, thresholds, leaf_values) == pytest.approx(expected, abs=1e-5)
