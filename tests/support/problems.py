"""Random networks and datasets for the engine's tests."""

import numpy as np

from cuvee.engine.data import ArrayDataset, SparseRows
from cuvee.engine.network import Network
from cuvee.engine.workspace import Loss
from tests.support.guards import copy_to_guarded_memory

LOSSES = [
    Loss("squared_error"),
    Loss("absolute_error"),
    Loss("huber", 0.7),
    Loss("quantile", 0.8),
    Loss("poisson"),
    Loss("tweedie", 1.3),
    Loss("gamma"),
    Loss("sigmoid"),
    Loss("sigmoid", 0.1),
    Loss("softmax"),
    Loss("softmax", 0.1),
]

ENSEMBLE_MEMBER_OPTIONS = {
    "embedded_count": 3,
    "bin_count": 5,
    "embedding_width": 3,
    "has_input_scale": True,
    "ordinal_freedom": 0.3,
}
"""The `Architecture` arguments for the operations that only an ensemble's networks use."""


def make_problem(architecture, loss, row_count, seed=0):
    """Return a random network, a dataset and a permutation of its rows. The last two are in guarded memory.

    The sparse entries have explicit values if `seed` is odd, and are all 1 otherwise.
    """
    rng = np.random.default_rng(seed)
    network = _make_network(architecture, rng)
    targets = _make_targets(loss, row_count, architecture.output_count, rng)
    sparse = None
    if architecture.sparse_count:
        sparse = _make_sparse_rows(row_count, architecture.sparse_count, rng, has_values=seed % 2 == 1)
    dense = rng.normal(size=(row_count, architecture.dense_count))
    weights = rng.uniform(0.5, 2, row_count)
    bin_positions = rng.uniform(0, architecture.bin_count * 0.999, (row_count, architecture.embedded_count))
    data = ArrayDataset(
        dense=_to_guarded_float32(dense),
        sparse=sparse,
        targets=_to_guarded_float32(targets),
        weights=_to_guarded_float32(weights),
        bin_positions=_to_guarded_float32(bin_positions),
    )
    return network, data, copy_to_guarded_memory(rng.permutation(row_count))


def _to_guarded_float32(array):
    return copy_to_guarded_memory(array.astype(np.float32))


def _make_network(architecture, rng):
    """Return a network whose parameters are normal, with a variance of 1 / fan_in."""
    network = Network(architecture)
    for name, slot in architecture.slots.items():
        if name == "head_weights":
            fan_in = slot.shape[1]
        elif len(slot.shape) == 2:
            fan_in = slot.shape[0]
        else:
            fan_in = 1
        network[name][...] = rng.normal(size=slot.shape) / fan_in**0.5
    return network


def _make_targets(loss, row_count, output_count, rng):
    """Return targets in the domain of `loss`. The number of random draws does not depend on `loss`."""
    shape = (row_count, output_count)
    class_indices = rng.integers(output_count, size=(row_count, 1))
    binary_labels = rng.integers(2, size=shape)
    counts = rng.poisson(2, shape)
    targets_by_loss = {
        "softmax": class_indices,
        "sigmoid": binary_labels,
        "poisson": counts,
        "tweedie": counts * 0.7,
        "gamma": counts + 0.3,
    }
    return targets_by_loss.get(loss.name, rng.normal(size=shape))


def _make_sparse_rows(row_count, column_count, rng, has_values):
    """Return rows of up to three entries each."""
    row_offsets = np.cumsum([0, *rng.integers(4, size=row_count)])
    entry_count = row_offsets[-1]
    column_indices = rng.integers(column_count, size=entry_count, dtype=np.int32)
    values = _to_guarded_float32(rng.normal(size=entry_count)) if has_values else None
    return SparseRows(copy_to_guarded_memory(row_offsets), copy_to_guarded_memory(column_indices), values)


def assert_close(actual, expected, tolerance=2e-5):
    """Assert equality to within `tolerance` relative to the largest element of `expected`."""
    scale = np.abs(expected).max(initial=0) + 0.05
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale)
