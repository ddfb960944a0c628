"""Compiling the network kernels and the tree kernels in parallel, in two processes, because Numba uses one thread."""

import atexit
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from cuvee.engine.simd import cache
from cuvee.utils.threads import resolve_thread_count

_TRAINING_KERNEL_NAME = "train_batches"  # in step.py

_compiler_process: "subprocess.Popen[bytes] | None" = None


def start_precompilation(n_jobs: int | None) -> None:
    """Start a subprocess that compiles the network kernels, if they are not cached and `n_jobs` allows two cores."""
    global _compiler_process
    if _compiler_process is not None or cache.has_kernel(_TRAINING_KERNEL_NAME):
        return
    is_python_executable = Path(sys.executable or "").name.lower().startswith("python")  # false if embedded or frozen
    if not is_python_executable or resolve_thread_count(n_jobs) < 2 or not cache.find_writable_directory():
        return
    script = f"from {__name__} import compile_network_kernels; compile_network_kernels()"
    with suppress(OSError):  # on failure, this process compiles the kernels when it needs them
        _compiler_process = subprocess.Popen(
            [sys.executable, "-P", "-c", script],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        )
        atexit.register(_compiler_process.kill)


def finish_precompilation() -> None:
    """If the subprocess is still running, compile the tree kernels in this process and then wait for it."""
    if _compiler_process is not None and _compiler_process.poll() is None:
        compile_tree_kernels()
        _compiler_process.wait()


def compile_network_kernels() -> None:
    """Compile the kernels in `step.py`, by running them on one row."""
    import numpy as np

    from cuvee.engine.data import ArrayDataset
    from cuvee.engine.network import Architecture, Network
    from cuvee.engine.predictor import Predictor
    from cuvee.engine.trainer import SolverConfig, Trainer
    from cuvee.engine.workspace import Loss

    network = Network(Architecture(hidden_layer_sizes=(1,), output_count=1, dense_count=1))
    values = np.zeros((1, 1), np.float32)
    data = ArrayDataset(values, targets=values)
    Predictor(network)(data)
    trainer = Trainer(network, Loss(), SolverConfig(), groups={}, batch_size=1)
    trainer.run_steps(data, row_indices=np.zeros(1, np.int64), learning_rate=0.0)


def compile_tree_kernels() -> None:
    """Compile the kernels in `gbdt/` that a fit uses, by running them on a 2 x 2 matrix."""
    import numpy as np

    from cuvee.engine.gbdt.booster import Booster
    from cuvee.engine.gbdt.boosting import IDENTITY_LINK, BoostingConfig
    from cuvee.engine.gbdt.forest import bin_columns, predict_trees
    from cuvee.engine.gbdt.residual_association import compute_association_scores

    values = np.arange(4, dtype=np.float32).reshape(2, 2)
    bins = bin_columns(values, thresholds=values)
    config = BoostingConfig(
        link=IDENTITY_LINK,
        learning_rate=1.0,
        l2=1.0,
        smoothing=0.0,
        split_noise=0.0,
        sampled_row_count=2.0,
        sampled_column_count=1,
    )
    booster = Booster(
        bins,
        targets=np.zeros((1, 2)),
        weights=np.ones(2),
        initial_bias=np.zeros(1),
        depth=2,
        config=config,
        rng=np.random.default_rng(0),
    )
    booster.grow_trees(2)
    _, _, leaf_values = booster.get_trees(2)
    predict_trees(values, feature_indices=np.zeros((2, 2), np.int64), thresholds=values, leaf_values=leaf_values)
    compute_association_scores(bins, residuals=values)
