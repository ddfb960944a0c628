"""Partial whitening of the hidden layers' inputs, so that Adam needs fewer steps.

A layer's activations vary mostly in a few directions, which would limit the learning rate for all the others.
A whitened layer therefore has `weights = P @ parameters`, where P = I + U diag(s - 1) Uᵀ shrinks those directions U
by the factors s.
"""

import sys

import numpy as np
from numpy.typing import NDArray

from cuvee.engine.network import Network
from cuvee.engine.trainer import Trainer
from cuvee.training.mlp.blas import limit_blas_threads
from cuvee.utils.arrays import Float32Array

LEARNING_RATE_FACTOR = 1.8
"""The factor on the learning rate of a whitened layer."""
_RANK = 12  # the number of directions that are shrunk
_SUBSPACE_SIZE = 18
_MIN_DIMENSION = 2 * _RANK  # of a batch's activations, which must span more directions than are shrunk
_MAX_FAN_IN = 256  # wider inputs take too long to decompose
_FIRST_UPDATE_STEP = 3
_MIN_EIGENVALUE_RATIO = 4e-3  # to the largest; with no minimum, a table of one column would be learned too slowly


def select_whitened_layers(hidden_layer_sizes: tuple[int, ...], batch_size: int) -> list[int]:
    """Return the indices of the hidden layers whose inputs can be whitened, which never include the first."""
    if batch_size < _MIN_DIMENSION:
        return []
    fan_ins = enumerate(hidden_layer_sizes[:-1], start=1)
    return [layer_index for layer_index, fan_in in fan_ins if _MIN_DIMENSION <= fan_in <= _MAX_FAN_IN]


class Preconditioner:
    """Whitens the layers `layer_indices` of `trainer`, whose networks then hold parameters instead of weights."""

    def __init__(self, trainer: Trainer, layer_indices: list[int]) -> None:
        self._trainer = trainer
        # By layer, Uᵀ and diag(s - 1) Uᵀ, each of shape (rank, fan_in). The trainer reads these arrays in place.
        self._factorizations: dict[int, tuple[Float32Array, Float32Array]] = {}
        for layer_index in layer_indices:
            fan_in = trainer.network.architecture.hidden_layer_sizes[layer_index - 1]
            directions, scaled_directions = np.zeros((2, _RANK, fan_in), np.float32)
            self._factorizations[layer_index] = directions, scaled_directions
            trainer.enable_whitening(layer_index, directions, scaled_directions.T)
        self.next_update_step = _FIRST_UPDATE_STEP if layer_indices else sys.maxsize
        """The step count at which `update` is due. It doubles each time, since the inputs change ever more slowly."""

    def update(self) -> None:
        """Refit P to the activations of the last batch, and change the parameters so that the weights are preserved."""
        networks = (self._trainer.network, self._trainer.state.average)
        with limit_blas_threads():
            for network in networks:
                self.convert_to_weights(network)
            for layer_index, (directions, scaled_directions) in self._factorizations.items():
                activations = self._trainer.get_activations(layer_index - 1)
                directions[...], factors = _compute_leading_directions(activations, _RANK)
                scaled_directions[...] = directions * (factors - 1)
                inverse_scaled_directions = directions * (1 / factors - 1)
                for network in networks:
                    _apply_low_rank_update(network[f"weights_{layer_index}"], directions, inverse_scaled_directions)
        self.next_update_step *= 2

    def convert_to_weights(self, network: Network) -> None:
        """Replace the parameters in `network` by the weights that they represent."""
        for layer_index, (directions, scaled_directions) in self._factorizations.items():
            _apply_low_rank_update(network[f"weights_{layer_index}"], directions, scaled_directions)


def _apply_low_rank_update(
    matrix: Float32Array, directions: Float32Array, scaled_directions: NDArray[np.floating]
) -> None:
    """Left-multiply `matrix`, in place, by `I + scaled_directions.T @ directions`."""
    matrix += scaled_directions.T @ (directions @ matrix)


def _compute_leading_directions(activations: Float32Array, rank: int) -> tuple[Float32Array, Float32Array]:
    """Return the leading directions of `activations`, (rank, units), and their shrinkage factors, (rank, 1).

    Each factor reduces its direction's second moment to that of the largest direction that is not returned. Two steps
    of subspace iteration from the first rows approximate a full decomposition, at a fraction of its cost.
    """
    x = activations.astype(np.float64)
    second_moments = x.T @ x
    basis = np.linalg.qr(second_moments @ (second_moments @ x[:_SUBSPACE_SIZE].T)).Q
    eigenvalues, eigenvectors = np.linalg.eigh(basis.T @ second_moments @ basis)  # in ascending order
    top_eigenvalues = eigenvalues[-rank - 1 :, None].clip(_MIN_EIGENVALUE_RATIO * eigenvalues[-1] + 1e-30)
    directions = eigenvectors[:, -rank:].T @ basis.T
    factors = np.sqrt(top_eigenvalues[0] / top_eigenvalues[1:])
    return directions.astype(np.float32), factors.astype(np.float32)
