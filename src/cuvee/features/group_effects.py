"""A test of whether groups of rows differ in their mean values."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import chdtrc

from cuvee.utils.arrays import Float64Array, IndexArray

_MAX_Z_SCORE = 4.0


def standardize_rows(values: Any) -> Float64Array:
    """Scale each row of `values` to unit variance, clip its outliers and center it."""
    scaled = values / (values.std(axis=1, keepdims=True) + 1e-30)
    clipped = scaled.clip(-_MAX_Z_SCORE, _MAX_Z_SCORE)
    return np.asarray(clipped - clipped.mean(axis=1, keepdims=True))


def compute_group_p_value(group_codes: IndexArray, values: Float64Array) -> float:
    """Return the p-value for the groups having equal means in every column of `values`, shape (rows, columns).

    The statistic is the between-group sum of squares. Its mean and variance are estimated from the values, which
    allows for skew and unequal variances, and define a scaled chi-squared distribution (Satterthwaite, 1946).
    """
    _, group_indices = np.unique(group_codes, return_inverse=True)
    group_sizes = np.bincount(group_indices)
    if len(group_sizes) < 2 or not values.size:
        return 1.0
    row_count = len(group_indices)
    has_several_rows = group_sizes > 1
    membership = sparse.csr_array((np.ones(row_count), (group_indices, np.arange(row_count))))[has_several_rows]
    group_weights = 1 / group_sizes[has_several_rows]

    centered = values - values.mean(axis=0)
    squares = np.square(centered)
    square_sums = membership @ squares
    statistic = group_weights @ np.square(membership @ centered)
    null_mean = group_weights @ square_sums
    null_variance = 2 * group_weights**2 @ (np.square(square_sums) - membership @ np.square(squares))

    is_testable = null_variance > 1e-12 * null_mean**2 + 1e-20
    scale = null_variance[is_testable] / (2 * null_mean[is_testable])
    p_values = chdtrc(null_mean[is_testable] / scale, statistic[is_testable] / scale)
    return float(min(p_values.min(initial=1) * values.shape[1], 1))  # the Bonferroni correction
