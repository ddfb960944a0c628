"""Encoding numeric columns as network inputs: a standardized, soft-clipped value and a bin position."""

import math
from typing import Any

import numpy as np

from cuvee.engine.simd.jit import jit_kernel
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray

# The columns of `ranges`.
RANGE_CENTER = 0
RANGE_SCALE = 1
RANGE_MIN = 2
RANGE_MAX = 3

BIN_END_MARGIN = 2.0**-10
"""A bin position stays this far below the end of its bin, so that its integer part is always a valid bin index."""

_BLOCK_ROW_COUNT = 64
_MAX_STANDARDIZED_VALUE = 1e15  # keeps the square finite
_SOFT_CLIP_LIMIT_SQUARED = 9  # the soft clip approaches -3 and 3


def encode_numbers(
    values: Float64Array,
    ranges: Float64Array,
    bin_edges: Float64Array,
    bin_counts: IndexArray,
    dense: Float32Array,
    bin_positions: Float32Array,
) -> None:
    """Encode `values` into `dense` and `bin_positions`.

    Parameters
    ----------
    values : (column_count, row_count). NaN is replaced by the column's center.
    ranges : (column_count, 4), indexed by `RANGE_CENTER`, `RANGE_SCALE`, `RANGE_MIN` and `RANGE_MAX`.
    bin_edges : (binned_count, max(bin_counts) + 1), ascending in each row.
    bin_counts : (binned_count,). Only the first binned_count columns are binned.
    dense : (row_count, at least column_count), an output.
    bin_positions : (row_count, binned_count), an output.
    """
    clipped_values = np.empty(_BLOCK_ROW_COUNT)
    bin_indices = np.empty(_BLOCK_ROW_COUNT, np.uint64)
    _encode_numbers_kernel(values, ranges, bin_edges, bin_counts, dense, bin_positions, clipped_values, bin_indices)


@jit_kernel
def _encode_numbers_kernel(
    values: Any,
    ranges: Any,
    bin_edges: Any,
    bin_counts: Any,
    dense: Any,
    bin_positions: Any,
    clipped_values: Any,
    bin_indices: Any,
) -> None:
    """Implement `encode_numbers`. The last two arguments are scratch arrays of shape (_BLOCK_ROW_COUNT,).

    Every stage runs over a block of rows, so that the divisions and loads of different rows overlap.
    """
    for start in range(0, values.shape[1], _BLOCK_ROW_COUNT):
        first_row = np.uint64(start)
        row_count = np.uint64(min(_BLOCK_ROW_COUNT, values.shape[1] - start))
        for column in range(values.shape[0]):
            center = ranges[column, RANGE_CENTER]
            scale = ranges[column, RANGE_SCALE]
            min_value = ranges[column, RANGE_MIN]
            max_value = ranges[column, RANGE_MAX]
            for row in range(row_count):
                value = values[column, first_row + row]
                clipped_values[row] = center if math.isnan(value) else min(max(value, min_value), max_value)
                bin_indices[row] = 0
            for row in range(row_count):  # in float64, because float32 would lose a timestamp's last digits
                standardized = (clipped_values[row] - center) / scale
                u = min(max(standardized, -_MAX_STANDARDIZED_VALUE), _MAX_STANDARDIZED_VALUE)
                dense[first_row + row, column] = u / math.sqrt(1 + u * u / _SOFT_CLIP_LIMIT_SQUARED)
            if column >= len(bin_counts):
                continue
            search_length = np.uint64(bin_counts[column])
            while search_length > 1:  # a branchless binary search, with the same iteration count for every row
                half = search_length >> np.uint64(1)
                for row in range(row_count):
                    is_in_upper_half = bin_edges[column, bin_indices[row] + half] <= clipped_values[row]
                    bin_indices[row] += half * np.uint64(is_in_upper_half)
                search_length -= half
            for row in range(row_count):
                bin_index = bin_indices[row]
                lower_edge = bin_edges[column, bin_index]
                upper_edge = bin_edges[column, bin_index + np.uint64(1)]
                fraction = (clipped_values[row] - lower_edge) / (upper_edge - lower_edge)
                clipped_fraction = min(fraction, 1 - BIN_END_MARGIN) if fraction > 0 else 0.0
                bin_positions[first_row + row, column] = np.int64(bin_index) + clipped_fraction
