"""An in-place shuffle, several times faster than NumPy's, which would take a tenth of a small network's epoch."""

import numpy as np

from cuvee.engine.simd.jit import jit_kernel
from cuvee.utils.arrays import IndexArray

GOLDEN_RATIO_64 = np.uint64(0x9E3779B97F4A7C15)
"""2^64 divided by the golden ratio: SplitMix64's increment, and a standard hash multiplier."""
_FIRST_MIX_MULTIPLIER = np.uint64(0xBF58476D1CE4E5B9)
_SECOND_MIX_MULTIPLIER = np.uint64(0x94D049BB133111EB)


@jit_kernel
def shuffle(indices: IndexArray, seed: int) -> None:
    """Shuffle `indices`, of length below 2^32, with the Fisher-Yates algorithm and the SplitMix64 generator."""
    state = np.uint64(seed)
    for i in range(len(indices) - 1, 0, -1):
        state += GOLDEN_RATIO_64
        bits = (state ^ (state >> np.uint64(30))) * _FIRST_MIX_MULTIPLIER
        bits = (bits ^ (bits >> np.uint64(27))) * _SECOND_MIX_MULTIPLIER
        j = (bits >> np.uint64(32)) * np.uint64(i + 1) >> np.uint64(32)
        indices[i], indices[j] = indices[j], indices[i]
