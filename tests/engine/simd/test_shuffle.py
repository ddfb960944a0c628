"""The in-place shuffle."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cuvee.engine.simd.shuffle import shuffle
from tests.support.guards import copy_to_guarded_memory


@given(length=st.integers(0, 2000), seed=st.integers(0, 2**62))
def test_result_is_a_permutation(length, seed):
    indices = copy_to_guarded_memory(np.arange(length))
    shuffle(indices, seed)
    assert sorted(indices) == list(range(length))


def test_permutations_are_uniformly_distributed():
    permutations = np.tile(np.arange(4), (24_000, 1))
    for seed, indices in enumerate(permutations):
        shuffle(indices, seed)
    _, counts = np.unique(permutations, axis=0, return_counts=True)
    np.testing.assert_allclose(counts, np.full(24, 1000), atol=130)
