"""Sequences of training steps, against the reference implementation."""

import numpy as np
import pytest

from cuvee.engine.network import Architecture, Network
from cuvee.engine.simd.chunks import L2_PENALTY
from cuvee.engine.trainer import ParameterGroup, SolverConfig, Trainer
from cuvee.engine.workspace import Loss
from tests.support.problems import ENSEMBLE_MEMBER_OPTIONS, assert_close, make_problem
from tests.support.reference import train_network

pytestmark = pytest.mark.usefixtures("guard_zones")

ADAM = SolverConfig("adam", beta_1=0.8, beta_2=0.95, epsilon=1e-3)
SOLVERS = [SolverConfig("sgd", beta_1=0.0), SolverConfig("sgd", beta_1=0.9), SolverConfig("nesterov", beta_1=0.9), ADAM]


def build_parameter_groups(architecture, regularization):
    """Return different settings for every trainable array. Only weight matrices have an L2 penalty."""
    return {
        name: ParameterGroup(
            learning_rate_factor=1 + index / 4,
            weight_decay_factor=regularization * (index % 3),
            l2=regularization if "weights" in name else 0.0,
        )
        for index, name in enumerate(architecture.slots)
        if name != "centres"
    }


def check_epoch(architecture, solver, row_count, batch_size, thread_count=1, averaging_rate=None, regularization=0.1):
    """Assert that one epoch's parameters, their average and the first L2 penalty match the reference."""
    loss = Loss("softmax")
    network, data, row_indices = make_problem(architecture, loss, row_count)
    groups = build_parameter_groups(architecture, regularization)
    schedule = {"learning_rate": 0.01, "weight_decay": 0.02, "averaging_rate": averaging_rate}
    batches = np.split(row_indices, range(batch_size, row_count, batch_size))
    expected_parameters, expected_averages = train_network(
        network, loss, data, batches, solver=solver, groups=groups, **schedule
    )
    expected_penalty = sum(group.l2 * np.sum(network[name] ** 2) for name, group in groups.items()) / 2

    trainer = Trainer(network, loss, solver, groups, batch_size=batch_size, thread_count=thread_count)
    statistics = trainer.run_steps(data, row_indices, **schedule)

    assert trainer.thread_count == thread_count
    assert_close(statistics[L2_PENALTY, 0], expected_penalty)
    assert_close(network.buffer, Network(architecture, expected_parameters).buffer)
    assert_close(trainer.state.average.buffer, Network(architecture, expected_averages).buffer)


@pytest.mark.parametrize("solver", SOLVERS, ids=str)
@pytest.mark.parametrize("batch_size", [1, 4])
@pytest.mark.parametrize(("averaging_rate", "regularization"), [(None, 0.0), (None, 0.1), (0.3, 0.1)])
def test_epoch_matches_reference(solver, batch_size, averaging_rate, regularization):
    check_epoch(
        Architecture((21, 9), 3, dense_count=7, activation="logistic"),
        solver,
        row_count=13,
        batch_size=batch_size,
        averaging_rate=averaging_rate,
        regularization=regularization,
    )


@pytest.mark.parametrize(("batch_size", "thread_count"), [(1, 1), (30, 1), (300, 2)])
def test_ensemble_member_epoch_matches_reference(batch_size, thread_count):
    check_epoch(
        Architecture((90, 90), 4, dense_count=3, sparse_count=6, activation="hard_swish", **ENSEMBLE_MEMBER_OPTIONS),
        ADAM,
        row_count=4 * batch_size,
        batch_size=batch_size,
        thread_count=thread_count,
        averaging_rate=0.3,
    )


def test_threads_resume_in_the_middle_of_a_batch(monkeypatch):
    monkeypatch.setattr("cuvee.engine.trainer.MAX_MULTIPLY_ADDS_PER_CALL", 1)
    architecture = Architecture((70, 70), 3, dense_count=9, activation="tanh")
    check_epoch(architecture, ADAM, row_count=2401, batch_size=1200, thread_count=2)


def test_dead_units_produce_no_denormals():
    network, data, row_indices = make_problem(Architecture((8,), 1, dense_count=3), Loss(), row_count=16)
    groups = dict.fromkeys(network.architecture.slots, ParameterGroup(weight_decay_factor=1))
    trainer = Trainer(network, Loss(), SolverConfig("adam", beta_1=0.9, beta_2=0.9), groups, batch_size=16)
    trainer.run_steps(data, row_indices, learning_rate=0.01)
    network["bias_0"][...] = -100
    network["head_weights"][...] = 0
    state = trainer.state
    for _ in range(30):
        trainer.run_steps(data, np.tile(row_indices, 40), learning_rate=0.0, weight_decay=0.1, averaging_rate=0.1)
        for buffer in (network.buffer, state.first_moment.buffer, state.second_moment.buffer, state.average.buffer):
            is_denormal = (buffer != 0) & (np.abs(buffer) < np.finfo(np.float32).tiny)
            assert not is_denormal.any()
