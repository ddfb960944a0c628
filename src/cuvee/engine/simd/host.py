"""The vector length, register count and instructions of the processor that Numba compiles for."""

import os
import platform

import numba
from llvmlite import binding


def _get_target_features() -> str:
    """Return the LLVM features that Numba compiles for: NUMBA_CPU_FEATURES, or the host's under NUMBA_ENABLE_AVX."""
    if numba.config.CPU_FEATURES is not None:
        return str(numba.config.CPU_FEATURES)
    features = binding.get_host_cpu_features()
    if not numba.config.ENABLE_AVX:
        features.update({name: False for name in features if name.startswith("avx")})
    return str(features.flatten())


FEATURES = _get_target_features()
_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _get_lane_count() -> int:
    """Return CUVEE_VECTOR_LENGTH if it is set, and otherwise the float32 count of the target's widest vector."""
    if "+avx512f" in FEATURES:
        native_lane_count = 16
    elif "+avx" in FEATURES:
        native_lane_count = 8
    else:
        native_lane_count = 4
    setting = os.environ.get("CUVEE_VECTOR_LENGTH", str(native_lane_count))
    if setting not in ("4", "8", "16"):
        raise ValueError(f"CUVEE_VECTOR_LENGTH must be 4, 8 or 16, not {setting!r}.")
    return int(setting)


FLOAT32_BYTES = 4

LANE_COUNT = _get_lane_count()
"""The number of float32 values in one vector."""

HAS_32_REGISTERS = LANE_COUNT == 16 or (LANE_COUNT == 4 and (not _IS_X86 or "+avx512vl" in FEATURES))
"""AVX-512 and NEON have 32 vector registers, enough for a tile four vectors wide. Other targets have 16."""

HAS_BFLOAT16 = LANE_COUNT == 16 and "+avx512bf16" in FEATURES
"""Whether the target has an instruction for the dot product of bfloat16 pairs."""

FASTEST_PRECISION = "bfloat16" if HAS_BFLOAT16 and "+sse4a" in FEATURES else "float32"
"""SSE4a identifies AMD, whose cores run that instruction at the throughput of a float32 one. Intel's do not."""


def pad_length(length: int) -> int:
    """Round `length` up to a multiple of `LANE_COUNT`."""
    return -(-length // LANE_COUNT) * LANE_COUNT
