"""Fitting a `WhitenedPCA` to numeric columns that are significantly correlated."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from cuvee.features.masking import mask_order_statistics
from cuvee.features.transformers.inputs import TransformerInputs
from cuvee.features.transformers.whitened_pca import WhitenedPCA
from cuvee.training.mlp.blas import limit_blas_threads
from cuvee.utils.arrays import Float64Array

_MIN_COLUMN_COUNT = 5
_MAX_SAMPLE_VALUE_COUNT = 1_000_000
_MIN_SAMPLE_ROW_COUNT = 100
_MAX_COMPONENT_COUNT = 16
_MIN_ROWS_PER_COMPONENT = 5  # so that no row can be reconstructed from the components
_MIN_RELATIVE_SINGULAR_VALUE = 1e-5
_NOISE_EDGE_MARGIN = 1.15
_LIMIT_PROBABILITIES = (0.5, 0.002, 0.998)  # the median, and the two clipping limits


def fit_whitened_pca(names: list[str], inputs: TransformerInputs) -> WhitenedPCA | None:
    """Fit the leading components of the columns `names`, or return None if chance could explain their correlations.

    The rows of `inputs` must be shuffled, because only the first ones are used.
    """
    if len(names) < _MIN_COLUMN_COUNT:
        return None
    max_row_count = max(_MAX_SAMPLE_VALUE_COUNT // len(names), _MIN_SAMPLE_ROW_COUNT)
    numbers = np.array([inputs.get_numbers(name)[:max_row_count] for name in names], np.float64)
    column_count, row_count = numbers.shape
    limits = np.transpose([_compute_limits(values) for values in numbers])
    median, low, high = limits
    range_widths = np.where(high > low, high - low, np.inf)
    scaled = np.nan_to_num(numbers.clip(low[:, None], high[:, None]) - median[:, None]) / range_widths[:, None]
    deviations = scaled.std(axis=1) + 1e-12
    standardized = (scaled - scaled.mean(axis=1, keepdims=True)) / deviations[:, None]

    component_count = min(_MAX_COMPONENT_COUNT, column_count, row_count // _MIN_ROWS_PER_COMPONENT)
    with limit_blas_threads():
        _, singular_values, components = randomized_svd(standardized.T, component_count, n_iter=2, random_state=0)
    is_nonzero = singular_values > _MIN_RELATIVE_SINGULAR_VALUE * singular_values[0]
    component_deviations = singular_values[is_nonzero] / row_count**0.5
    noise_edge = 1 + (column_count / row_count) ** 0.5  # the upper edge of the Marchenko-Pastur distribution
    if not len(component_deviations) or component_deviations[0] < _NOISE_EDGE_MARGIN * noise_edge:
        return None
    weights = components[: len(component_deviations)] / component_deviations[:, None] / range_widths / deviations
    return WhitenedPCA(names, limits, weights) if np.isfinite(weights).all() else None


def _compute_limits(values: Float64Array) -> Float64Array:
    """Return the median, a low quantile and a high quantile of the non-missing `values`, masked for storage."""
    sorted_values = np.sort(values[~np.isnan(values)])
    if not len(sorted_values):
        return np.zeros(len(_LIMIT_PROBABILITIES))
    indices = np.round(np.multiply(_LIMIT_PROBABILITIES, len(sorted_values) - 1)).astype(np.int64)
    return mask_order_statistics(sorted_values, sorted_values[indices])
