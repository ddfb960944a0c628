"""Products of operands rounded to bfloat16. A processor without the instruction emulates it in float32."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvee.engine.data import ArrayDataset
from cuvee.engine.network import Architecture, Network
from cuvee.engine.simd.chunks import LOSS_SUM
from cuvee.engine.trainer import SolverConfig, Trainer
from cuvee.engine.workspace import Loss
from tests.support.problems import make_problem
from tests.support.reference import backpropagate

pytestmark = pytest.mark.usefixtures("guard_zones")


def round_to_bfloat16(x):
    """Round `x` to eight significant bits, with ties to even."""
    mantissa, exponent = np.frexp(np.asarray(x, float))
    return np.ldexp(np.round(mantissa * 256) / 256, exponent)


def compute_loss_and_gradient(network, data, row_indices, thread_count=1):
    """Return the summed squared error and its gradient, computed in bfloat16."""
    trainer = Trainer(
        network,
        Loss(),
        SolverConfig("none"),
        groups={},
        batch_size=len(row_indices),
        precision="bfloat16",
        thread_count=thread_count,
    )
    statistics = trainer.run_steps(data, row_indices, learning_rate=0.0)
    return statistics[LOSS_SUM, 0], trainer.get_gradient()


@pytest.mark.parametrize(("row_count", "input_count"), [(2, 1), (7, 33), (64, 16), (131, 47)])
def test_operands_are_rounded_to_nearest_and_summed_in_float32(row_count, input_count, rng):
    # Multiples of 1 / 512 have up to ten significant bits, so many of them are ties.
    X = np.float32(rng.integers(-1024, 1024, (row_count, input_count)) / 512)
    weights = np.float32(rng.integers(-1024, 1024, (input_count, 1)) / 512)
    bias = 2**-12
    architecture = Architecture((1,), 1, dense_count=input_count, activation="identity")
    network = Network(architecture, {"weights_0": weights, "bias_0": bias, "head_weights": 1})
    data = ArrayDataset(X, targets=np.zeros((row_count, 1), np.float32))

    loss, gradient = compute_loss_and_gradient(network, data, np.arange(row_count))

    z = round_to_bfloat16(X) @ round_to_bfloat16(weights) + bias
    assert loss == pytest.approx((z**2).sum() / 2, rel=2e-6)
    expected_gradient = round_to_bfloat16(X).T @ round_to_bfloat16(z)
    np.testing.assert_allclose(gradient["weights_0"], expected_gradient, rtol=0, atol=2e-6 * abs(z).sum())


@given(
    layer_sizes=st.lists(st.integers(1, 90), min_size=1, max_size=3),
    dense_count=st.integers(1, 70),
    sparse_count=st.integers(0, 9),
    embedded_count=st.integers(0, 35),
    row_count=st.integers(2, 300),
)
def test_gradient_is_close_to_reference_and_padding_stays_zero(layer_sizes, row_count, embedded_count, **options):
    if embedded_count:
        options |= {"embedded_count": embedded_count, "bin_count": 5, "embedding_width": 3, "has_input_scale": True}
    architecture = Architecture(tuple(layer_sizes), 2, activation="tanh", **options)
    network, data, row_indices = make_problem(architecture, Loss(), row_count)

    _, gradient = compute_loss_and_gradient(network, data, row_indices, thread_count=2)

    expected_gradients = backpropagate(architecture, network.to_dict(), Loss(), data, row_indices).gradients
    expected = Network(architecture, expected_gradients).buffer
    assert np.linalg.norm(gradient.buffer - expected) < 0.03 * np.linalg.norm(expected)
    is_padding = Network(architecture, dict.fromkeys(architecture.slots, 1)).buffer == 0
    assert not gradient.buffer[is_padding].any()
