"""Elementary functions on vectors, to float32 accuracy. Numba provides only scalar versions."""

import math
from typing import Any

from llvmlite import ir

from cuvee.engine.simd.jit import jit_inline
from cuvee.engine.simd.tiles import INT32, Tile, fma, maximum, minimum, tile_function, where

_MANTISSA_BITS = 23
_EXPONENT_BIAS = 127
_ROUNDING_OFFSET = 1.5 * 2**_MANTISSA_BITS  # adding this to a float32 rounds it to an integer
_SQRT_2 = 1.4142135
_LOG_2 = math.log(2)
_LOG_2_HIGH_BITS = 0.693359375  # has so few significant bits that its product with an exponent is exact
_MIN_EXP_ARGUMENT = -40.0  # keeps small probabilities, and their products, out of the slow denormal range
_MAX_EXP_ARGUMENT = 88.0  # e^89 overflows float32


@tile_function
def _exp2_integer(builder: Any, n: Any) -> Any:
    """Compute 2^n for an integer-valued `n`, by writing the exponent bits directly."""
    integer_type = ir.VectorType(INT32, n.type.count)
    biased_exponent = builder.bitcast(builder.fadd(n, n.type(_ROUNDING_OFFSET + _EXPONENT_BIAS)), integer_type)
    return builder.bitcast(builder.shl(biased_exponent, integer_type(_MANTISSA_BITS)), n.type)


@tile_function
def _floor_log2(builder: Any, x: Any) -> Any:
    """Compute floor(log2(x)) for a positive `x`, by reading the exponent bits."""
    integer_type = ir.VectorType(INT32, x.type.count)
    biased_exponent = builder.lshr(builder.bitcast(x, integer_type), integer_type(_MANTISSA_BITS))
    return builder.sitofp(builder.sub(biased_exponent, integer_type(_EXPONENT_BIAS)), x.type)


@jit_inline
def exp(x: Tile) -> Tile:
    """Compute e^x as 2^n e^r with |r| <= log(2) / 2, where the Taylor series converges fast. `x` is clipped first."""
    clipped = minimum(maximum(x, _MIN_EXP_ARGUMENT), _MAX_EXP_ARGUMENT)
    n = fma(clipped, 1 / _LOG_2, _ROUNDING_OFFSET) - _ROUNDING_OFFSET
    r = fma(n, _LOG_2_HIGH_BITS - _LOG_2, fma(n, -_LOG_2_HIGH_BITS, clipped))
    series = fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
    return fma(fma(fma(series, r, 0.5), r, 1.0), r, 1.0) * _exp2_integer(n)


@jit_inline
def log(x: Tile) -> Tile:
    """Compute log(x) for a positive x = 2^n m with m near 1, as n log(2) + 2 artanh((m - 1) / (m + 1))."""
    n = _floor_log2(x * _SQRT_2)
    m = x * _exp2_integer(-n)
    s = (m - 1.0) / (m + 1.0)
    square = s * s
    return fma(n, _LOG_2, s * fma(fma(fma(square, 2 / 7, 2 / 5), square, 2 / 3), square, 2.0))


@jit_inline
def sigmoid_and_softplus(z: Tile) -> tuple[Tile, Tile]:
    """Return 1 / (1 + e^-z) and log(1 + e^z), from one exponential that cannot overflow."""
    exponential = exp(-abs(z))
    sigmoid = where(z < 0.0, exponential, 1.0) / (exponential + 1.0)
    softplus = maximum(z, 0.0) + log(exponential + 1.0)
    return sigmoid, softplus
