"""The kernels' scores, losses and gradients for one batch, against the reference implementation."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cuvee.engine.network import ACTIVATIONS, Architecture, Network
from cuvee.engine.predictor import Predictor
from cuvee.engine.simd.chunks import CORRECT_SUM, LOSS_SUM, WEIGHT_SUM
from cuvee.engine.trainer import SolverConfig, Trainer
from cuvee.engine.workspace import Loss
from tests.support.guards import copy_to_guarded_memory
from tests.support.problems import LOSSES, assert_close, make_problem
from tests.support.reference import backpropagate

pytestmark = pytest.mark.usefixtures("guard_zones")


def create_gradient_trainer(network, loss, **options):
    """Return a trainer that computes gradients and does not update `network`."""
    return Trainer(network, loss, SolverConfig("none"), groups={}, **options)


def check_against_reference(architecture, loss, row_count, seed=0, dropout=0.0, thread_count=1):
    """Assert that a training step and a prediction on a random problem match the reference."""
    network, data, row_indices = make_problem(architecture, loss, row_count, seed)
    parameters = network.to_dict()

    trainer = create_gradient_trainer(network, loss, batch_size=row_count, dropout=dropout, thread_count=thread_count)
    assert trainer.thread_count == thread_count
    statistics = trainer.run_steps(data, row_indices, learning_rate=0.0, seed=seed)[:, 0]
    expected_step = backpropagate(architecture, parameters, loss, data, row_indices, dropout=dropout, seed=seed)
    assert_close(statistics[LOSS_SUM], expected_step.loss)
    assert_close(statistics[WEIGHT_SUM], data.weights.sum())
    gradient = trainer.get_gradient().buffer
    expected_gradient = Network(architecture, expected_step.gradients).buffer
    for slot in architecture.slots.values():  # includes the padding, which must stay zero
        assert_close(gradient[slot.start : slot.stop], expected_gradient[slot.start : slot.stop], tolerance=1e-4)

    prediction = Predictor(network, loss)(data, row_indices)
    expected_prediction = backpropagate(architecture, parameters, loss, data, row_indices)
    assert_close(prediction.scores.T, expected_prediction.scores)
    assert_close(prediction.loss, expected_prediction.loss / data.weights.sum())


@pytest.mark.parametrize("row_count", [1, 27])
@pytest.mark.parametrize("loss", LOSSES, ids=str)
@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_every_activation_and_loss_matches_reference(activation, loss, row_count):
    architecture = Architecture((19, 7), 3, dense_count=5, activation=activation, leak=0.2)
    check_against_reference(architecture, loss, row_count)


@pytest.mark.parametrize("width", [1, 4, 15, 16, 17, 33, 48, 63, 65, 81, 100, 128, 131])
@pytest.mark.parametrize("row_count", [1, 2, 5, 6, 7, 16, 17, 50, 83, 300])
def test_every_tile_shape_and_remainder_matches_reference(width, row_count):
    for output_count in (1, 5):
        architecture = Architecture((width, width), output_count, dense_count=width, activation="hard_swish")
        check_against_reference(architecture, Loss(), row_count)


@given(
    layer_sizes=st.lists(st.integers(1, 90), min_size=1, max_size=4),
    output_count=st.integers(1, 40),
    dense_count=st.integers(0, 70),
    sparse_count=st.integers(0, 40),
    row_count=st.integers(1, 300),
    activation=st.sampled_from(ACTIVATIONS),
    loss=st.sampled_from(LOSSES),
    dropout=st.sampled_from([0.0, 0.25]),
    seed=st.integers(0, 1000),
)
def test_random_architecture_matches_reference(
    layer_sizes, output_count, dense_count, sparse_count, row_count, activation, loss, dropout, seed
):
    min_sparse_count = 0 if dense_count else 1
    architecture = Architecture(
        tuple(layer_sizes),
        output_count,
        dense_count=dense_count,
        sparse_count=max(sparse_count, min_sparse_count),
        activation=activation,
        leak=0.1,
    )
    check_against_reference(architecture, loss, row_count, seed=seed, dropout=dropout)


@given(
    embedded_count=st.integers(1, 45),
    bin_count=st.integers(1, 40),
    embedding_width=st.integers(1, 4),
    has_input_scale=st.booleans(),
    ordinal_freedom=st.sampled_from([0.0, 0.3]),
    dense_count=st.integers(0, 20),
    sparse_count=st.integers(0, 20),
    row_count=st.sampled_from([1, 7, 64, 270]),
)
def test_random_ensemble_member_matches_reference(row_count, **options):
    architecture = Architecture((37, 20), 5, activation="hard_swish", **options)
    check_against_reference(architecture, Loss("softmax"), row_count)


@pytest.mark.parametrize(("thread_count", "row_count"), [(2, 201), (3, 1000)])
def test_multithreaded_batch_matches_reference(thread_count, row_count):
    architecture = Architecture((130, 130), 2, dense_count=40, sparse_count=9, activation="tanh")
    check_against_reference(architecture, Loss(), row_count, seed=1, dropout=0.25, thread_count=thread_count)


@pytest.mark.parametrize(
    ("layer_sizes", "rank", "row_count", "thread_count"), [((5, 3, 9), 1, 1, 1), ((130, 37, 70), 12, 300, 2)]
)
def test_whitened_layer_gradient_is_with_respect_to_its_parameters(layer_sizes, rank, row_count, thread_count, rng):
    architecture = Architecture(layer_sizes, 2, dense_count=40, activation="tanh")
    network, data, row_indices = make_problem(architecture, Loss(), row_count)
    trainer = create_gradient_trainer(network, Loss(), batch_size=row_count, thread_count=thread_count)
    weights = network.to_dict()
    preconditioners = {}
    referenced_arrays = []  # the trainer stores only their addresses
    for layer_index in (1, 2):
        fan_in = layer_sizes[layer_index - 1]
        basis = np.linalg.qr(rng.normal(size=(fan_in, rank))).Q
        scaled_basis = basis * (rng.random(rank) - 1)
        directions = copy_to_guarded_memory(basis.T.astype(np.float32))
        scaled_directions = copy_to_guarded_memory(scaled_basis.astype(np.float32))
        referenced_arrays += [directions, scaled_directions]
        trainer.enable_whitening(layer_index, directions, scaled_directions)
        name = f"weights_{layer_index}"
        preconditioners[name] = np.eye(fan_in) + scaled_basis @ basis.T
        weights[name] = preconditioners[name] @ weights[name]

    trainer.run_steps(data, row_indices, learning_rate=0.0)

    expected = backpropagate(architecture, weights, Loss(), data, row_indices).gradients
    for name, preconditioner in preconditioners.items():
        expected[name] = preconditioner @ expected[name]
    assert_close(trainer.get_gradient().buffer, Network(architecture, expected).buffer, tolerance=1e-4)


def test_integer_weights_are_equivalent_to_repeated_rows():
    network, data, _ = make_problem(Architecture((9,), 2, dense_count=4), Loss(), row_count=30)
    repeat_counts = np.arange(30) % 3

    def compute_gradient(weights, row_indices):
        trainer = create_gradient_trainer(network, Loss(), batch_size=30)
        trainer.run_steps(replace(data, weights=weights), row_indices, learning_rate=0.0)
        return trainer.get_gradient().buffer

    weighted_gradient = compute_gradient(repeat_counts.astype(np.float32), np.arange(30))
    repeated_gradient = compute_gradient(None, np.repeat(np.arange(30), repeat_counts))
    assert_close(weighted_gradient, repeated_gradient, tolerance=1e-6)


@pytest.mark.parametrize("loss", [Loss("softmax"), Loss("sigmoid")], ids=str)
def test_correct_sum_is_the_weight_of_correctly_classified_rows(loss):
    network, data, row_indices = make_problem(Architecture((9,), 3, dense_count=4), loss, row_count=99)
    scores = Predictor(network)(replace(data, targets=None)).scores.T
    y_pred = scores.argmax(axis=1, keepdims=True) if loss.name == "softmax" else scores > 0
    is_correct = (y_pred == data.targets).all(axis=1)
    statistics = create_gradient_trainer(network, loss, batch_size=40).run_steps(data, row_indices, learning_rate=0.0)
    assert_close(statistics[CORRECT_SUM].sum(), is_correct @ data.weights)
