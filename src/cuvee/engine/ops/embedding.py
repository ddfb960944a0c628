"""A learned piecewise-linear embedding of each numeric column, with up to four outputs.

A value is given as its bin position b + f: a fraction f of the way through bin b. Let s[j] be the fraction of bin j
that is below the value. The embedding is bias + sum over j of (s[j] - centers[j]) * rises[j].

s[j] is 1 for every bin before b, so the cumulative sums of the rises, computed once per step as `knots`, reduce this
to knots[b] + f * rises[b]. A table has one row per bin and table_width = EMBEDDING_STRIDE * column_count columns.
"""

import numpy as np

from cuvee.engine.simd.batch import get_prefetch_row
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline, jit_internal
from cuvee.engine.simd.memory import load, load_quad, load_scalar, prefetch, store
from cuvee.engine.simd.tiles import fma, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, FLOATS_PER_CACHE_LINE, Record, build_record_dtype

EMBEDDING_STRIDE = 4
"""The number of table columns per embedded column, whatever the embedding's width."""

EMBEDDING_RECORD = build_record_dtype(
    column_count="i8",
    bin_count="i8",
    width="i8",  # the outputs per column
    output_mask=FLOAT32_VIEW,  # (EMBEDDING_STRIDE,): 1 for an output, 0 for padding
    rises=FLOAT32_VIEW,  # (bin_count, table_width): the change in the embedding across each bin
    centers=FLOAT32_VIEW,  # (bin_count, table_width): the mean of s[j] over the training rows
    bias=FLOAT32_VIEW,  # (table_width,)
    knots=FLOAT32_VIEW,  # (bin_count, table_width): the embedding at the start of each bin
    outputs=FLOAT32_VIEW,  # (row_count, column_count * width)
    deltas=FLOAT32_VIEW,  # (row_count, column_count * width)
    knot_gradient=FLOAT32_VIEW,
    rise_gradient=FLOAT32_VIEW,
    bias_gradient=FLOAT32_VIEW,
)


@jit_internal
def knots_forward(embedding: Record) -> None:
    """Compute the knots from the parameters.

    Reads:  rises and centers (bin_count, table_width), bias (table_width,)
    Writes: knots (bin_count, table_width)
    """
    for offset in range(0, EMBEDDING_STRIDE * embedding.column_count, LANE_COUNT):
        knot = load(embedding.bias, 0, offset)
        for j in range(embedding.bin_count):
            knot -= load(embedding.centers, j, offset) * load(embedding.rises, j, offset)
        for j in range(embedding.bin_count):
            store(embedding.knots, j, offset, knot)
            knot += load(embedding.rises, j, offset)


@jit_internal
def knots_backward(embedding: Record) -> None:
    """Propagate the gradient of the knots to the parameters.

    Reads:   knot_gradient and centers (bin_count, table_width)
    Writes:  bias_gradient (table_width,)
    Adds to: rise_gradient (bin_count, table_width)

    rises[j] is a term of every knot after j, and -centers[j] * rises[j] is a term of every knot.
    """
    for offset in range(0, EMBEDDING_STRIDE * embedding.column_count, LANE_COUNT):
        total = zeros(1, 1)
        suffix_sum = zeros(1, 1)
        for j in range(embedding.bin_count):
            total += load(embedding.knot_gradient, j, offset)
        store(embedding.bias_gradient, 0, offset, total)
        for j in range(embedding.bin_count - 1, -1, -1):
            gradient = suffix_sum - load(embedding.centers, j, offset) * total
            store(embedding.rise_gradient, j, offset, load(embedding.rise_gradient, j, offset) + gradient)
            suffix_sum += load(embedding.knot_gradient, j, offset)


@jit_internal
def embedding_forward(embedding: Record, data: Record, start: int, row_count: int) -> None:
    """Embed a chunk's values.

    Reads:  data.bin_positions (dataset rows, column_count), knots and rises (bin_count, table_width)
    Writes: outputs (row_count, column_count * width)

    Every column writes four floats. The next column, or the dense inputs, overwrite those past `width`.
    """
    column_count = embedding.column_count
    width = embedding.width
    for row in range(row_count):
        data_row = load_scalar(data.row_indices, 0, start + row)
        prefetch_row = get_prefetch_row(data, start + row)
        for column in range(0, column_count + FLOATS_PER_CACHE_LINE - 1, FLOATS_PER_CACHE_LINE):
            prefetch(data.bin_positions, prefetch_row, min(column, column_count - 1))
        for column in range(column_count):
            bin_index, fraction = _split_bin_position(data, data_row, column)
            offset = EMBEDDING_STRIDE * column
            knot = load_quad(embedding.knots, bin_index, offset)
            rise = load_quad(embedding.rises, bin_index, offset)
            store(embedding.outputs, row, width * column, fma(rise, fraction, knot))


@jit_internal
def embedding_backward(embedding: Record, data: Record, start: int, row_count: int, is_accumulating: bool) -> None:
    """Scatter each value's delta to the knot and the rise that its forward pass read.

    Reads:  deltas (row_count, column_count * width), data.bin_positions (dataset rows, column_count)
    Writes: knot_gradient and rise_gradient (bin_count, table_width)
    """
    column_count = embedding.column_count
    width = embedding.width
    output_mask = load_quad(embedding.output_mask, 0, 0)
    knot_gradient = embedding.knot_gradient
    rise_gradient = embedding.rise_gradient
    if not is_accumulating:
        for j in range(embedding.bin_count):
            for offset in range(0, EMBEDDING_STRIDE * column_count, LANE_COUNT):
                store(knot_gradient, j, offset, zeros(1, 1))
                store(rise_gradient, j, offset, zeros(1, 1))
    for row in range(row_count):
        data_row = load_scalar(data.row_indices, 0, start + row)
        for column in range(column_count):
            bin_index, fraction = _split_bin_position(data, data_row, column)
            delta = load_quad(embedding.deltas, row, width * column) * output_mask
            offset = EMBEDDING_STRIDE * column
            store(knot_gradient, bin_index, offset, load_quad(knot_gradient, bin_index, offset) + delta)
            store(rise_gradient, bin_index, offset, fma(delta, fraction, load_quad(rise_gradient, bin_index, offset)))


@jit_inline
def _split_bin_position(data: Record, data_row: int, column: int) -> tuple[int, float]:
    """Return the bin index b and the fraction f of a bin position."""
    bin_position = load_scalar(data.bin_positions, data_row, column)
    return int(bin_position), bin_position - np.float32(int(bin_position))
