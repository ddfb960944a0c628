"""Time an MLP's fit through the public estimator, and compare it with other libraries on the same workloads.

    taskset -c 0 python benchmarks/engine_race.py [--peers jax sklearn torch]
    taskset -c 0 python benchmarks/engine_race.py --precision bfloat16 --peers jax jax-bfloat16 float32
    python benchmarks/engine_race.py --threads 2

JAX runs the whole fit as one compiled scan, and its time excludes compilation and shuffling. Every figure is a median
over interleaved runs, after one warm-up round.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from types import ModuleType

import numba
import numpy as np
from sklearn import neural_network

import cuvee
from cuvee.engine.simd.host import LANE_COUNT
from cuvee.engine.simd.memory import load_tile, store
from cuvee.engine.simd.microkernels import for_each_vector
from cuvee.engine.simd.tiles import fma, zeros
from cuvee.engine.simd.views import FLOAT32_VIEW, aligned_zeros, allocate_records, build_record_dtype, set_record_fields

TimedFunction = Callable[[], object]

LEARNING_RATE = 1e-3
ACCUMULATOR_COUNT = 12  # enough independent multiply-adds to hide their latency
PEAK_ITERATION_COUNT = 10_000_000
PEAK_FLOP_COUNT = 2 * ACCUMULATOR_COUNT * LANE_COUNT * PEAK_ITERATION_COUNT


@dataclass(frozen=True)
class Workload:
    name: str
    layer_sizes: tuple[int, ...]  # includes the inputs and the outputs
    row_count: int
    batch_size: int
    epoch_count: int
    solver: str
    target_speedup: float  # over JAX

    @property
    def is_regression(self) -> bool:
        return self.layer_sizes[-1] == 1

    @property
    def flop_count(self) -> int:
        """The floating-point operations in the fit's matrix products, without padding. The inputs need no gradient."""
        weight_counts = [fan_in * width for fan_in, width in pairwise(self.layer_sizes)]
        return (6 * sum(weight_counts) - 2 * weight_counts[0]) * self.row_count * self.epoch_count

    def generate_data(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(0)
        input_count = self.layer_sizes[0]
        X = rng.normal(size=(self.row_count, input_count)).astype(np.float32)
        scores = np.tanh(X @ rng.normal(size=(input_count, self.layer_sizes[-1])) / input_count**0.5)
        y = scores[:, 0].astype(np.float32) if self.is_regression else scores.argmax(axis=1)
        return X, y


WORKLOADS = (
    Workload("textbook regression", (11, 50, 1), 3000, 1, 50, "sgd", 5.0),
    Workload("textbook classification", (11, 15, 15, 15, 11), 3600, 25, 50, "adam", 5.0),
    Workload("narrow", (32, 64, 64, 1), 25600, 128, 20, "adam", 1.4),
    Workload("wide", (32, 256, 256, 256, 1), 25600, 256, 5, "adam", 1.1),
    Workload("odd widths", (7, 23, 37, 3), 3300, 33, 30, "adam", 2.0),
    Workload("odd and deep", (19, 41, 17, 9, 1), 5000, 50, 30, "adam", 2.0),
    Workload("one layer", (20, 100, 1), 20000, 200, 20, "adam", 1.4),
    Workload("one layer, ten classes", (54, 100, 10), 20000, 200, 10, "adam", 1.4),
    Workload("300 inputs", (300, 64, 32, 1), 12800, 128, 10, "adam", 1.2),
    Workload("784 inputs", (784, 128, 10), 10000, 200, 5, "adam", 1.2),
)


def build_estimator_fit(workload: Workload, library: ModuleType = cuvee, **options: object) -> TimedFunction:
    """Return a function that fits the MLP estimator of `library`, which is Cuvee or scikit-learn."""
    X, y = workload.generate_data()
    estimator_class = library.MLPRegressor if workload.is_regression else library.MLPClassifier

    def fit_estimator() -> None:
        model = estimator_class(
            hidden_layer_sizes=workload.layer_sizes[1:-1],
            solver=workload.solver,
            batch_size=workload.batch_size,
            max_iter=workload.epoch_count,
            n_iter_no_change=workload.epoch_count,
            learning_rate_init=LEARNING_RATE,
            momentum=0.0,
            alpha=0.0,
            random_state=0,
            **options,
        ).fit(X, y)
        assert model.n_iter_ == workload.epoch_count
        assert model.loss_curve_[-1] < model.loss_curve_[0]

    return fit_estimator


def build_jax_fit(workload: Workload, precision: str = "float32") -> TimedFunction:
    """Return a function that trains the network in JAX, with the hidden layers' operands in `precision`."""
    import jax
    import jax.numpy as jnp
    import optax

    rng = np.random.default_rng(0)
    X, y = map(jnp.asarray, workload.generate_data())
    initial_layers = [
        (jnp.asarray(rng.normal(size=(fan_in, width)) / fan_in**0.5), jnp.zeros(width))
        for fan_in, width in pairwise(workload.layer_sizes)
    ]
    permutations = [rng.permutation(workload.row_count) for _ in range(workload.epoch_count)]
    all_batches = jnp.asarray(permutations).reshape(-1, workload.batch_size)
    optimizer = optax.sgd(LEARNING_RATE) if workload.solver == "sgd" else optax.adam(LEARNING_RATE)

    def compute_loss(layers, row_indices):
        *hidden_layers, (head_weights, head_bias) = layers
        activations = X[row_indices]
        for weights, bias in hidden_layers:
            z = jnp.dot(activations.astype(precision), weights.astype(precision), preferred_element_type="float32")
            activations = jax.nn.relu(z + bias)
        scores = activations @ head_weights + head_bias
        if workload.is_regression:
            return jnp.mean((scores[:, 0] - y[row_indices]) ** 2) / 2
        return optax.softmax_cross_entropy_with_integer_labels(scores, y[row_indices]).mean()

    def run_step(carry, row_indices):
        layers, state = carry
        updates, new_state = optimizer.update(jax.grad(compute_loss)(layers, row_indices), state)
        return (optax.apply_updates(layers, updates), new_state), None

    @jax.jit
    def fit_network(layers, batches):
        return jax.lax.scan(run_step, (layers, optimizer.init(layers)), batches)

    return lambda: jax.block_until_ready(fit_network(initial_layers, all_batches))


def build_torch_fit(workload: Workload) -> TimedFunction:
    """Return a function that trains the network in PyTorch, on one thread."""
    import torch

    torch.set_num_threads(1)
    X, y = map(torch.as_tensor, workload.generate_data())
    targets = y[:, None] if workload.is_regression else y
    loss = torch.nn.MSELoss() if workload.is_regression else torch.nn.CrossEntropyLoss()
    optimizer_class = torch.optim.SGD if workload.solver == "sgd" else torch.optim.Adam

    def fit_network() -> None:
        modules = []
        for fan_in, width in pairwise(workload.layer_sizes):
            modules += [torch.nn.Linear(fan_in, width), torch.nn.ReLU()]
        network = torch.nn.Sequential(*modules[:-1])  # the output layer has no activation
        optimizer = optimizer_class(network.parameters(), LEARNING_RATE, fused=True)
        for _ in range(workload.epoch_count):
            for row_indices in torch.randperm(workload.row_count).split(workload.batch_size):
                optimizer.zero_grad()
                loss(network(X[row_indices]), targets[row_indices]).backward()
                optimizer.step()

    return fit_network


PEER_BUILDERS = {
    "jax": build_jax_fit,
    "jax-bfloat16": partial(build_jax_fit, precision="bfloat16"),
    "float32": build_estimator_fit,
    "sklearn": partial(build_estimator_fit, library=neural_network),
    "torch": build_torch_fit,
}


@for_each_vector
def _store_tile(vector, view, row, column):
    store(view, row, column, vector)


@numba.njit
def _run_multiply_adds(records, iteration_count):
    sums = records[0].sums
    tile = load_tile(zeros(ACCUMULATOR_COUNT, 1), sums, 0, 0, ACCUMULATOR_COUNT)
    for _ in range(iteration_count):
        tile = fma(tile, 0.5, 1.0)
    _store_tile(tile, sums, 0, 0, ACCUMULATOR_COUNT)


def run_peak_loop() -> None:
    """Run `PEAK_FLOP_COUNT` operations as independent multiply-adds in registers, to measure the peak throughput."""
    sums = aligned_zeros(ACCUMULATOR_COUNT, LANE_COUNT)
    records, (record,) = allocate_records(build_record_dtype(sums=FLOAT32_VIEW))
    set_record_fields(record, sums=sums)
    _run_multiply_adds(records, PEAK_ITERATION_COUNT)


def time_interleaved(functions: list[TimedFunction], rounds: int) -> np.ndarray:
    """Time `functions` in interleaved rounds. Return seconds of shape (len(functions), rounds), without a warm-up."""
    seconds = np.empty((len(functions), rounds + 1))
    for round_index in range(rounds + 1):
        for function_index, function in enumerate(functions):
            start_time = time.perf_counter()
            function()
            seconds[function_index, round_index] = time.perf_counter() - start_time
    return seconds[:, 1:]


def compare_with_peers(workload: Workload, peer_names: list[str], round_count: int, precision: str) -> None:
    """Print Cuvee's fit time, its fraction of the peak throughput, and its speedup over each peer."""
    cuvee_fit = build_estimator_fit(workload, precision=precision)
    peer_fits = [PEER_BUILDERS[name](workload) for name in peer_names]
    cuvee_seconds, peak_seconds, *peer_seconds = time_interleaved([cuvee_fit, run_peak_loop, *peer_fits], round_count)
    peak_fraction = np.median(workload.flop_count / cuvee_seconds / (PEAK_FLOP_COUNT / peak_seconds))
    peak_gflops = PEAK_FLOP_COUNT / np.median(peak_seconds) / 1e9
    speedups = [
        f"{name} {np.median(seconds / cuvee_seconds):.2f}x"
        for name, seconds in zip(peer_names, peer_seconds, strict=True)
    ]
    print(
        f"{workload.name:24} {np.median(cuvee_seconds) * 1e3:6.1f} ms  {peak_fraction:4.0%} of {peak_gflops:.0f}"
        f" GFLOP/s  {'  '.join(speedups)}  (target {workload.target_speedup}x jax)"
    )


def compare_thread_counts(workload: Workload, thread_count: int, round_count: int) -> None:
    """Print Cuvee's speedup with `thread_count` threads over one thread."""
    fits = [build_estimator_fit(workload, n_jobs=n_jobs) for n_jobs in (1, thread_count)]
    serial_seconds, parallel_seconds = time_interleaved(fits, round_count)
    print(f"{workload.name:24} {thread_count} threads {np.median(serial_seconds / parallel_seconds):.2f}x")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--peers", nargs="*", choices=PEER_BUILDERS, default=["jax"])
    parser.add_argument("--threads", type=int, default=1, help="compare this many threads with one, instead of peers")
    parser.add_argument("--precision", default="float32")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", message=".*onverge.*")
    for workload in WORKLOADS:
        if options.threads == 1:
            compare_with_peers(workload, options.peers, options.rounds, options.precision)
        else:
            compare_thread_counts(workload, options.threads, options.rounds)


if __name__ == "__main__":
    main()
