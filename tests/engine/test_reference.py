"""The gradients of the reference implementation, against finite differences."""

import numpy as np
import pytest

from cuvee.engine.network import ACTIVATIONS, Architecture
from cuvee.engine.workspace import Loss
from tests.support.problems import ENSEMBLE_MEMBER_OPTIONS, LOSSES, make_problem
from tests.support.reference import backpropagate

STEP_SIZE = 1e-6


def check_finite_differences(architecture, loss):
    """Assert that the gradient of every parameter matches its central difference."""
    network, data, row_indices = make_problem(architecture, loss, row_count=7, seed=1)
    parameters = {name: value.astype(float) for name, value in network.to_dict().items()}

    def evaluate_network():
        return backpropagate(architecture, parameters, loss, data, row_indices, dropout=0.2)

    for name, gradient in evaluate_network().gradients.items():
        for index in np.ndindex(gradient.shape):
            value = parameters[name][index]
            parameters[name][index] = value + STEP_SIZE
            loss_above = evaluate_network().loss
            parameters[name][index] = value - STEP_SIZE
            loss_below = evaluate_network().loss
            parameters[name][index] = value
            expected = (loss_above - loss_below) / (2 * STEP_SIZE)
            assert gradient[index] == pytest.approx(expected, rel=1e-6, abs=1e-8 * (1 + loss_above))


@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_gradients_match_finite_differences(activation, loss):
    architecture = Architecture((4, 3), 3, dense_count=2, sparse_count=2, activation=activation, leak=0.2)
    check_finite_differences(architecture, loss)


def test_ensemble_member_gradients_match_finite_differences():
    architecture = Architecture(
        (4, 3), 4, dense_count=2, sparse_count=2, activation="hard_swish", **ENSEMBLE_MEMBER_OPTIONS
    )
    check_finite_differences(architecture, Loss("softmax"))
