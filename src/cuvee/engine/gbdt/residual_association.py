"""A test statistic for whether rows in the same bin have correlated residuals."""

import math
from typing import Any

import numpy as np

from cuvee.engine.simd.jit import jit_kernel
from cuvee.utils.arrays import Float32Array, Float64Array

PRIOR_ROW_COUNT = 5.0
"""A bin's mean residual is shrunk as if the bin had this many more rows with a residual of 0."""

# The columns of `bin_sums`: the row count, and the sums of three powers of the residuals.
_ROW_COUNT = 0
_SUM = 1
_SQUARE_SUM = 2
_FOURTH_POWER_SUM = 3
_SUM_COUNT = 4

_VARIANCE_EPSILON = 1e-9


def compute_association_scores(bins: Any, residuals: Float32Array) -> Float64Array:
    """Return a z-score per candidate for how well the remaining rows of a bin predict each row's residual.

    `bins` is (candidate_count, row_count) and `residuals` is (output_count, row_count). A score is the maximum over
    the outputs, and at least 0.
    """
    scores = np.zeros(len(bins))
    bin_sums = np.zeros((int(bins.max(initial=0)) + 1, _SUM_COUNT))
    _score_associations_kernel(np.ascontiguousarray(bins, np.uint16), residuals, bin_sums, scores)
    return scores


@jit_kernel
def _score_associations_kernel(bins: Any, residuals: Any, bin_sums: Any, scores: Any) -> None:
    """Fill `scores` (candidate_count,). `bin_sums` (bin_count, _SUM_COUNT) is zeroed scratch space."""
    for candidate in range(len(bins)):
        for output in range(len(residuals)):
            for row in range(bins.shape[1]):
                bin_index = bins[candidate, row]
                residual = residuals[output, row]
                bin_sums[bin_index, _ROW_COUNT] += 1
                bin_sums[bin_index, _SUM] += residual
                bin_sums[bin_index, _SQUARE_SUM] += residual**2
                bin_sums[bin_index, _FOURTH_POWER_SUM] += residual**4

            # Sum the products of the residuals over all pairs of distinct rows in a bin, and estimate their variance.
            product_sum = 0.0
            variance = 0.0
            for index in range(len(bin_sums)):
                shrinkage = 1 / (bin_sums[index, _ROW_COUNT] + PRIOR_ROW_COUNT)
                product_sum += (bin_sums[index, _SUM] ** 2 - bin_sums[index, _SQUARE_SUM]) * shrinkage
                variance += 2 * (bin_sums[index, _SQUARE_SUM] ** 2 - bin_sums[index, _FOURTH_POWER_SUM]) * shrinkage**2
                bin_sums[index, _ROW_COUNT] = 0
                bin_sums[index, _SUM] = 0
                bin_sums[index, _SQUARE_SUM] = 0
                bin_sums[index, _FOURTH_POWER_SUM] = 0
            scores[candidate] = max(scores[candidate], product_sum / math.sqrt(abs(variance) + _VARIANCE_EPSILON))
