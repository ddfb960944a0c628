"""Sampling the rows and the columns on which one tree's splits are searched."""

from typing import Any

import numpy as np

from cuvee.engine.gbdt.buffers import SAMPLE_GRADIENT, SAMPLE_HESSIAN, SAMPLE_WEIGHT, BoostingBuffers
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_internal
from cuvee.engine.simd.memory import load_from_array, store_to_array
from cuvee.engine.simd.tiles import broadcast, maximum, minimum, sqrt, sum_lanes, where

_MAX_QUANTIZED_SUM = 2.0**30  # of the absolute gradients or the Hessians, so that every partial sum fits in 32 bits
_HESSIAN_IMPORTANCE = 0.25  # the weight of the Hessian term in a row's squared importance
_LCG_MULTIPLIER = np.uint64(0x5851F42D4C957F2D)

# These keep denominators positive.
_EPSILON = 1e-20
_QUANTIZATION_EPSILON = 1e-9  # larger, so that a scale fits in float32


@jit_internal
def sample_rows(buffers: BoostingBuffers, expected_count: float, seed: Any) -> tuple[Any, Any, Any]:
    """Sample about `expected_count` rows by the size of their gradients, and weight them by the inverse probability.

    Reads:  gradients and hessians (output_count, padded_count), weights (1, padded_count)
    Writes: sample, packed_gradients (padded_count,), the leading elements of row_indices[0]

    This is minimal variance sampling (Ibragimov and Gusev, 2019). Multiple outputs are first summed with random signs
    (after Iosipoi and Vakhrushev, 2022), so that the split search costs no more than for one output.

    Return the sampled row count, the expected gain of an uninformative split in quantized units, and the quantized
    value of a Hessian of 1.
    """
    sample = buffers.sample
    padded_count = buffers.scores.shape[1]

    # Sum the outputs. Bit `output` of the seed gives each one's sign.
    square_sums = broadcast(0.0)
    hessian_sums = broadcast(0.0)
    for row in range(0, padded_count, LANE_COUNT):
        gradient = broadcast(0.0)
        hessian = broadcast(0.0)
        for output in range(len(buffers.scores)):
            sign = 1.0 if output == 0 else np.float32((seed >> np.uint64(output & 63)) & np.uint64(1)) * 2 - 1
            gradient += load_from_array(buffers.gradients, output, row) * sign
            hessian += load_from_array(buffers.hessians, output, row)
        store_to_array(sample, SAMPLE_GRADIENT, row, gradient)
        store_to_array(sample, SAMPLE_HESSIAN, row, hessian)
        square_sums += gradient * gradient
        hessian_sums += hessian
    variance = sum_lanes(square_sums) / (sum_lanes(hessian_sums) + _EPSILON)

    # Compute each row's importance, to which its sampling probability is proportional.
    importance_sums = broadcast(0.0)
    for row in range(0, padded_count, LANE_COUNT):
        gradient = load_from_array(sample, SAMPLE_GRADIENT, row)
        weighted_hessian = load_from_array(sample, SAMPLE_HESSIAN, row) * load_from_array(buffers.weights, 0, row)
        importance = sqrt(gradient * gradient + weighted_hessian * (_HESSIAN_IMPORTANCE * variance))
        store_to_array(sample, SAMPLE_WEIGHT, row, importance)
        importance_sums += importance
    probability_scale = expected_count / (sum_lanes(importance_sums) + _EPSILON)

    # Draw the rows and weight them.
    sampled_magnitude_sums = broadcast(0.0)
    sampled_hessian_sums = broadcast(0.0)
    uniform = buffers.uniform_pool[:, seed % np.uint64(buffers.uniform_pool.shape[1] - padded_count) :]
    for row in range(0, padded_count, LANE_COUNT):
        probability = minimum(load_from_array(sample, SAMPLE_WEIGHT, row) * probability_scale, 1.0)
        weight = where(load_from_array(uniform, 0, row) < probability, 1.0 / maximum(probability, _EPSILON), 0.0)
        gradient = load_from_array(sample, SAMPLE_GRADIENT, row) * weight
        hessian = load_from_array(sample, SAMPLE_HESSIAN, row) * weight
        store_to_array(sample, SAMPLE_WEIGHT, row, weight)
        store_to_array(sample, SAMPLE_GRADIENT, row, gradient)
        store_to_array(sample, SAMPLE_HESSIAN, row, hessian)
        sampled_magnitude_sums += abs(gradient)
        sampled_hessian_sums += hessian

    # Quantize and pack the gradients and Hessians.
    gradient_scale = np.float32(_MAX_QUANTIZED_SUM / (sum_lanes(sampled_magnitude_sums) + _QUANTIZATION_EPSILON))
    hessian_scale = np.float32(_MAX_QUANTIZED_SUM / (sum_lanes(sampled_hessian_sums) + _QUANTIZATION_EPSILON))
    for row in range(padded_count):
        quantized_gradient = np.int32(sample[SAMPLE_GRADIENT, row] * gradient_scale)
        quantized_hessian = np.int32(sample[SAMPLE_HESSIAN, row] * hessian_scale)
        buffers.packed_gradients[row] = (np.int64(quantized_gradient) << 32) + quantized_hessian

    # List the sampled rows without a branch: the next row overwrites one that is not sampled.
    sampled_count = np.uint64(0)
    for row in range(padded_count):
        buffers.row_indices[0, sampled_count] = row
        sampled_count += np.uint64(sample[SAMPLE_WEIGHT, row] > 0)
    return np.int64(sampled_count), variance * gradient_scale * gradient_scale / hessian_scale, hessian_scale


@jit_internal
def sample_columns(buffers: BoostingBuffers, sampled_count: int, seed: Any) -> None:
    """Move `sampled_count` random columns to the start of `column_indices`, and compute their `histogram_offsets`.

    This is a partial Fisher-Yates shuffle with a linear congruential generator.
    """
    column_indices = buffers.column_indices
    offsets = buffers.histogram_offsets
    state = seed
    for i in range(sampled_count):
        state = state * _LCG_MULTIPLIER + np.uint64(1)
        j = i + np.int64(state >> np.uint64(33)) % (len(column_indices) - i)
        column_indices[i], column_indices[j] = column_indices[j], column_indices[i]
        offsets[i + 1] = offsets[i] + buffers.bin_counts[column_indices[i]]
