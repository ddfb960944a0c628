"""Dropout with a counter-based random number generator, which has no state to store."""

from typing import Any

from numba import types

from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.jit import jit_inline
from cuvee.engine.simd.numba_private import cgutils
from cuvee.engine.simd.tiles import INT32, INT32_VECTOR, VECTOR, Tile, emit_splat, intrinsic, where

_MURMUR3_ROUNDS = ((16, 0x85EBCA6B), (13, 0xC2B2AE35))  # (shift, multiplier)
_RANDOM_BIT_COUNT = 24  # a float32 represents integers of this size exactly


@intrinsic
def _generate_uniform(typing_context: Any, counter: Any) -> Any:
    """Return a vector of values in [0, 1), by hashing counter, counter + 1, ... with MurmurHash3's 32-bit finalizer."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        counters = emit_splat(builder, builder.trunc(values[0], INT32), LANE_COUNT)
        bits = builder.add(counters, INT32_VECTOR(list(range(LANE_COUNT))))
        for shift, multiplier in _MURMUR3_ROUNDS:
            bits = builder.mul(builder.xor(bits, builder.lshr(bits, INT32_VECTOR(shift))), INT32_VECTOR(multiplier))
        high_bits = builder.sitofp(builder.lshr(bits, INT32_VECTOR(32 - _RANDOM_BIT_COUNT)), VECTOR.vector_type)
        return cgutils.pack_array(builder, [builder.fmul(high_bits, VECTOR.vector_type(2.0**-_RANDOM_BIT_COUNT))])

    return VECTOR(types.int64), lower


@jit_inline
def apply_dropout(value: Tile, derivative: Tile, rate: float, counter: int) -> tuple[Tile, Tile]:
    """Zero each lane with probability `rate`, and scale the remaining lanes to preserve the mean.

    The mask does not depend on z, so it multiplies `derivative` as well as `value`.
    """
    mask = where(_generate_uniform(counter) < rate, 0.0, 1.0 / (1.0 - rate))
    return value * mask, derivative * mask
