"""The splits and leaf values of a boosted tree, against an exhaustive search in NumPy."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvee.engine.gbdt.booster import Booster
from cuvee.engine.gbdt.boosting import LINK_NAMES, BoostingConfig
from cuvee.model.links import apply_link

LEARNING_RATE = 0.5
L2 = 2.0
MAX_BIN_COUNT = 8
VALIDATION_ROW_COUNT = 5


def compute_derivatives(link, scores, targets, weights):
    """Return the weighted gradients and Hessians, both (output_count, row_count)."""
    means = apply_link(link, scores)
    variances = {"identity": np.ones_like(means), "exp": means}.get(link, means * (1 - means))
    return (means - targets) * weights, variances * weights


def apply_split(leaf_indices, column_bins, last_left_bin, depth):
    """Return the rows' leaf indices after one more split."""
    return leaf_indices + np.where(column_bins > last_left_bin, 1 << depth, 0)


def compute_gain(leaf_indices, gradients, hessians):
    return (np.bincount(leaf_indices, gradients) ** 2 / (np.bincount(leaf_indices, hessians) + L2)).sum()


def check_split_is_optimal(bins, parent_indices, child_indices, depth, gradients, hessians):
    """Assert that no split that divides a node of `parent_indices` has a higher gain than `child_indices`."""
    gain = compute_gain(child_indices, gradients, hessians)
    best_gain = gain
    for column_bins in bins:
        for last_left_bin in range(MAX_BIN_COUNT):
            candidate_indices = apply_split(parent_indices, column_bins, last_left_bin, depth)
            if len(set(candidate_indices)) > len(set(parent_indices)):
                best_gain = max(best_gain, compute_gain(candidate_indices, gradients, hessians))
    assert gain == pytest.approx(best_gain, rel=1e-3, abs=1e-4)


def compute_leaf_values(leaf_indices, leaf_count, gradients, hessians):
    """Return the Newton steps (output_count, leaf_count), which are 0 for a leaf with fewer than two rows."""
    gradient_sums = np.array([np.bincount(leaf_indices, values, leaf_count) for values in gradients])
    hessian_sums = np.array([np.bincount(leaf_indices, values, leaf_count) for values in hessians])
    row_counts = np.bincount(leaf_indices, minlength=leaf_count)
    return np.where(row_counts > 1, -LEARNING_RATE * gradient_sums / (hessian_sums + L2), 0)


@given(
    training_count=st.integers(2, 150),
    column_count=st.integers(1, 5),
    tree_depth=st.integers(1, 5),
    link=st.sampled_from(LINK_NAMES),
    seed=st.integers(0, 999),
)
def test_splits_maximize_gain_and_leaves_are_newton_steps(training_count, column_count, tree_depth, link, seed):
    rng = np.random.default_rng(seed)
    output_count = 3 if link == "softmax" else 1
    row_count = training_count + VALIDATION_ROW_COUNT
    training_rows = slice(training_count)
    bin_counts = rng.integers(1, MAX_BIN_COUNT + 1, (column_count, 1))
    bins = rng.integers(bin_counts, size=(column_count, row_count)).astype(np.uint8)
    targets = np.eye(3)[rng.integers(3, size=training_count)].T[:output_count]
    weights = rng.uniform(0.5, 2, training_count)
    config = BoostingConfig(
        link=LINK_NAMES.index(link),
        learning_rate=LEARNING_RATE,
        l2=L2,
        smoothing=0.0,
        split_noise=0.0,
        sampled_row_count=1e9,  # samples every row
        sampled_column_count=column_count,
    )
    initial_bias = rng.normal(size=output_count) / 2
    booster = Booster(bins, targets, weights, initial_bias, depth=tree_depth, config=config, rng=rng)

    # Check the second tree, which starts from scores that vary by row.
    booster.grow_trees(1)
    previous_scores = booster.scores.copy()
    booster.grow_trees(1)
    column_indices, last_left_bins, leaf_values = (array[1] for array in booster.get_trees(2))

    gradients, hessians = compute_derivatives(link, previous_scores[:, training_rows], targets, weights)
    leaf_indices = np.zeros(row_count, np.int64)
    for depth in range(tree_depth):
        parent_indices = leaf_indices
        leaf_indices = apply_split(parent_indices, bins[column_indices[depth]], last_left_bins[depth], depth)
        if output_count == 1:  # multiple outputs are summed with random signs
            check_split_is_optimal(
                bins[:, training_rows],
                parent_indices[training_rows],
                leaf_indices[training_rows],
                depth,
                gradients[0],
                hessians[0],
            )
    expected_values = compute_leaf_values(leaf_indices[training_rows], 1 << tree_depth, gradients, hessians)
    assert leaf_values == pytest.approx(expected_values, abs=1e-4)
    assert booster.scores == pytest.approx(previous_scores + leaf_values[:, leaf_indices], abs=1e-5)
