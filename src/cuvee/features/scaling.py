"""The robust scaling and the quantile bins of a numeric feature."""

from typing import Any, NamedTuple

import numpy as np

from cuvee.features.masking import mask_order_statistics
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

_MAX_SAMPLE_SIZE = 100_000


class FeatureSummary(NamedTuple):
    """The distribution of one feature in the training rows."""

    center: float
    scale: float
    bin_edges: Float64Array
    """From the minimum to the maximum."""
    missing_fraction: float
    quantiles: Float64Array
    cumulative_fractions: Float64Array
    """For each of `quantiles`, the fraction of the non-missing values that are no larger."""

    @property
    def is_constant(self) -> bool:
        return len(self.bin_edges) == 1 and not self.missing_fraction

    @property
    def bin_count(self) -> int:
        """0 for a feature of at most two values, which needs no bins."""
        return len(self.bin_edges) - 1 if len(self.bin_edges) > 2 else 0

    @property
    def range(self) -> tuple[float, float, float, float]:
        """Its row in `TableEncoder.ranges`."""
        return self.center, self.scale, self.bin_edges[0], self.bin_edges[-1]


def summarize_feature(values: Any, bin_count: int, quantile_count: int) -> FeatureSummary:
    """Compute the median, interquartile range, bin edges and quantiles, masked so that none is one row's value."""
    is_missing = np.isnan(values)
    present = values[~is_missing] if is_missing.any() else values
    if not len(present):
        return FeatureSummary(0.0, 1.0, np.zeros(1), 0.0, np.zeros(quantile_count), np.ones(quantile_count))
    sample = present
    if len(present) > _MAX_SAMPLE_SIZE:
        sample = np.random.default_rng(0).choice(present, _MAX_SAMPLE_SIZE)
    ordered = np.sort(sample).astype(np.float64)
    size = len(ordered)
    lower_quartile, median, upper_quartile = ordered[[size // 4, size // 2, 3 * size // 4]].tolist()
    ordered[0] = present.min()
    ordered[-1] = present.max()
    half_range = (ordered[-1] - ordered[0]) / 2
    scale = (upper_quartile - lower_quartile) or half_range or 1.0

    edge_indices, _ = find_bin_edge_runs(ordered[None], np.array([bin_count]), np.zeros(1))
    quantile_indices = np.arange(quantile_count) * (size - 1) // (quantile_count - 1)
    masked = mask_order_statistics(
        ordered, np.concatenate([[median], ordered[edge_indices], ordered[quantile_indices]])
    )
    quantiles = masked[-quantile_count:]
    return FeatureSummary(
        center=float(masked[0]),
        scale=float(scale),
        bin_edges=masked[1:-quantile_count],
        missing_fraction=1 - len(present) / len(values),
        quantiles=quantiles,
        cumulative_fractions=ordered.searchsorted(quantiles, "right") / size,
    )


def find_bin_edge_runs(ordered: Any, bin_counts: IndexArray, shifts: Float64Array) -> tuple[IndexArray, IndexArray]:
    """Find the runs of equal values that are bin edges, and return their starts and ends in `ordered.flat`.

    `ordered` has shape (features, values), with sorted rows. The edges are quantiles in which a value counts by the
    square root of its frequency, since plain quantiles of a mostly zero column would nearly all be zero. `shifts`
    move each feature's edges by a fraction of a bin. A feature's first and last runs are always edges.
    """
    is_run_start = np.ones(ordered.size + 1, bool)
    is_run_start[:-1].reshape(ordered.shape)[:, 1:] = ordered[:, 1:] != ordered[:, :-1]
    run_starts = np.flatnonzero(is_run_start)
    first_runs = run_starts.searchsorted(np.arange(0, ordered.size + 1, ordered.shape[1]))
    run_counts = first_runs[1:] - first_runs[:-1]

    cumulative_mass = np.append(0, np.sqrt(run_starts[1:] - run_starts[:-1]).cumsum())
    start_mass = cumulative_mass[first_runs[:-1], None]
    mass_per_bin = (cumulative_mass[first_runs[1:], None] - start_mass) / bin_counts[:, None]
    edge_numbers = np.arange(1, bin_counts.max())
    edge_masses = (start_mass + (edge_numbers + shifts[:, None]) * mass_per_bin)[edge_numbers < bin_counts[:, None]]

    is_edge = (run_counts <= bin_counts + 1).repeat(run_counts)  # with few distinct values, all are edges
    is_edge[first_runs[:-1]] = True
    is_edge[first_runs[1:] - 1] = True
    is_edge[cumulative_mass.searchsorted(edge_masses) - 1] = True
    return run_starts[:-1][is_edge], run_starts[1:][is_edge]


def invert_soft_clip(dense: Float32Array) -> Float64Array:
    """Undo the encoder's soft clip, u / sqrt(1 + u² / 9), so that a linear model is linear in the original columns."""
    return np.asarray(dense / np.sqrt(np.maximum(1 - np.square(dense, dtype=np.float64) / 9, 1e-6)))
