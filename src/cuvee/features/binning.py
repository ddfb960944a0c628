"""Merging an encoder's bins, so that candidates with different bin counts can use the same encoded table."""

from dataclasses import replace

import numpy as np

from cuvee.engine.data import ArrayDataset
from cuvee.engine.ops.encoding import BIN_END_MARGIN
from cuvee.features.encoder import TableEncoder
from cuvee.utils.arrays import Float64Array

_VALUES_PER_BLOCK = 1 << 16


def coarsen_encoder(encoder: TableEncoder, bin_count: int) -> TableEncoder:
    """Merge each feature's bins by a power of two, to about `bin_count`. Return `encoder` itself if none are merged.

    Coarsening in two steps gives the same edges as in one.
    """
    max_bin_count = int(bin_count * 2**0.5)
    merge_factors = 2 ** np.ceil(np.log2(encoder.bin_counts / max_bin_count)).clip(0).astype(np.int64)
    if (merge_factors == 1).all():
        return encoder
    bin_counts = -(-encoder.bin_counts // merge_factors)  # rounded up
    edge_indices = np.minimum(np.arange(bin_counts.max() + 1) * merge_factors[:, None], encoder.bin_counts[:, None])
    bin_edges = np.take_along_axis(encoder.bin_edges, edge_indices, axis=1)
    return replace(encoder, bin_edges=bin_edges, bin_counts=bin_counts)


def compute_edge_positions(fine: TableEncoder, coarse: TableEncoder) -> Float64Array:
    """Return each edge of `fine` as a fractional bin index of `coarse`, with shape (binned features, fine bins + 1)."""
    positions = np.repeat(coarse.bin_counts[:, None].astype(np.float64), fine.bin_edges.shape[1], axis=1)
    for feature_index, (fine_count, coarse_count) in enumerate(zip(fine.bin_counts, coarse.bin_counts, strict=True)):
        fine_edges = fine.bin_edges[feature_index, : fine_count + 1]
        coarse_edges = coarse.bin_edges[feature_index, : coarse_count + 1]
        bin_indices = np.searchsorted(coarse_edges[1:-1], fine_edges, side="right")
        fractions = (fine_edges - coarse_edges[bin_indices]) / np.diff(coarse_edges)[bin_indices]
        positions[feature_index, : fine_count + 1] = bin_indices + fractions
    return positions


def rebin_data(data: ArrayDataset, fine: TableEncoder, coarse: TableEncoder) -> ArrayDataset:
    """Convert `data`, which `fine` encoded, to the bin positions that `coarse` would have produced."""
    assert data.bin_positions is not None
    edge_positions = compute_edge_positions(fine, coarse).astype(np.float32)
    feature_count, edge_count = edge_positions.shape
    feature_offsets = np.arange(feature_count) * edge_count
    max_positions = coarse.bin_counts - BIN_END_MARGIN
    bin_positions = np.empty_like(data.bin_positions)
    block_size = _VALUES_PER_BLOCK // feature_count + 1
    for start in range(0, len(data), block_size):
        block = slice(start, start + block_size)
        fractions, bin_indices = np.modf(data.bin_positions[block])
        flat_indices = bin_indices.astype(np.int64) + feature_offsets
        low = edge_positions.take(flat_indices)
        high = edge_positions.take(flat_indices + 1)
        bin_positions[block] = np.minimum(low + fractions * (high - low), max_positions)
    return replace(data, bin_positions=bin_positions)
