"""Many ridge regressions on one sparse matrix, solved together with one problem per vector lane."""

from typing import Any

import numpy as np

from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_kernel
from cuvee.engine.simd.memory import load_from_array, store_to_array
from cuvee.engine.simd.tiles import fma, zeros
from cuvee.engine.simd.views import aligned_zeros
from cuvee.utils.arrays import Float32Array, Float64Array

_MAX_PERMUTATION_COUNT = 4  # later passes reuse these row orders

# The offsets of the three vectors in a row of `state`.
_WEIGHT_OFFSET = 0
_TARGET_OFFSET = LANE_COUNT
_DUAL_OFFSET = 2 * LANE_COUNT
_STATE_WIDTH = 3 * LANE_COUNT


def solve_sparse_ridges(
    matrix: Any, weights: Float64Array, targets: Float64Array, pass_count: int, rng: np.random.Generator
) -> Float32Array:
    """For every column of `weights` and `targets`, minimize sum(weights * (targets - matrix @ b)²) + |b|² over b.

    `matrix` is a float32 SciPy CSR matrix of shape (row_count, column_count), and `weights` and `targets` are
    (row_count, problem_count). Return the coefficients (column_count, problem_count) after `pass_count` passes.
    """
    row_count, column_count = matrix.shape
    problem_count = weights.shape[1]
    permutations = np.array([rng.permutation(row_count) for _ in range(min(pass_count, _MAX_PERMUTATION_COUNT))])
    row_offsets = matrix.indptr.astype(np.int64)
    column_indices = matrix.indices.astype(np.int32, copy=False)
    solutions = np.empty((column_count, problem_count), np.float32)
    for start in range(0, problem_count, LANE_COUNT):
        used_lane_count = min(LANE_COUNT, problem_count - start)
        problems = slice(start, start + used_lane_count)
        state = aligned_zeros(row_count, _STATE_WIDTH)
        state[:, _WEIGHT_OFFSET : _WEIGHT_OFFSET + used_lane_count] = weights[:, problems]
        state[:, _TARGET_OFFSET : _TARGET_OFFSET + used_lane_count] = targets[:, problems]
        coefficients = aligned_zeros(column_count, LANE_COUNT)
        for pass_index in range(pass_count):
            row_indices = permutations[pass_index % len(permutations)]
            _run_dual_ascent_pass(row_offsets, column_indices, matrix.data, row_indices, state, coefficients)
        solutions[:, problems] = coefficients[:, :used_lane_count]
    return solutions


@jit_kernel
def _run_dual_ascent_pass(
    row_offsets: Any, column_indices: Any, values: Any, row_indices: Any, state: Any, coefficients: Any
) -> None:
    """Run one pass of dual coordinate ascent over the rows of a CSR matrix, in the order of `row_indices`.

    Updates: state (row_count, 3 * LANE_COUNT), coefficients (column_count, LANE_COUNT)

    A row of `state` has the weight w, the target y and the dual variable a. The coefficients are b = sum(a x), and the
    solution satisfies a = w (y - x·b). One step solves that equation for one row.
    """
    for row in row_indices:
        score = zeros(1, 1)
        squared_norm = np.float32(0)
        for entry in range(row_offsets[row], row_offsets[row + 1]):
            score = fma(load_from_array(coefficients, column_indices[entry], 0), values[entry], score)
            squared_norm += values[entry] * values[entry]
        weight = load_from_array(state, row, _WEIGHT_OFFSET)
        target = load_from_array(state, row, _TARGET_OFFSET)
        dual = load_from_array(state, row, _DUAL_OFFSET)
        step = (weight * (target - score) - dual) / (weight * squared_norm + 1.0)
        store_to_array(state, row, _DUAL_OFFSET, dual + step)
        for entry in range(row_offsets[row], row_offsets[row + 1]):
            column = column_indices[entry]
            store_to_array(coefficients, column, 0, fma(step, values[entry], load_from_array(coefficients, column, 0)))
