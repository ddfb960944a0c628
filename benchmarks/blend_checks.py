"""The ensemble's speedup on two threads, prediction speed, interval coverage and multi-target accuracy.

    python benchmarks/blend_checks.py DIRECTORY

DIRECTORY is as for scoreboard.py.
"""

import timeit
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from engine_race import time_interleaved
from harness import build_argument_parser, get_estimator_class
from peers import make_peer
from protocol import MIN_PROBABILITY, Table, compute_rmse, load_tables, read_manifest
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import cuvee

LARGE_TABLE_NAMES = ["california_housing", "adult"]


def measure_thread_speedup(name: str, estimator_class: type, X, y, round_count: int):
    """Print how much faster two threads fit than one, and return the model that was fitted on one."""
    models = [estimator_class(n_jobs=thread_count, random_state=0) for thread_count in (1, 2)]
    one_thread_seconds, two_thread_seconds = time_interleaved(
        [partial(model.fit, X, y) for model in models], round_count
    )
    print(f"{name}: two threads {np.median(one_thread_seconds / two_thread_seconds):.2f}x")
    return models[0]


def measure_wine_speed() -> None:
    """Print the thread speedup on the wine table, and the time to predict a large batch and a single row."""
    frame, y = cuvee.datasets.load_wine_quality(return_X_y=True, as_frame=True)
    batches = {"array": np.tile(frame.to_numpy(), (40, 1)), "polars": frame[:1], "pandas": frame[:1].to_pandas()}
    for estimator_class in (cuvee.CuveeRegressor, cuvee.CuveeClassifier):
        model = measure_thread_speedup(estimator_class.__name__, estimator_class, frame, y, round_count=7)
        for name, X in batches.items():
            repeat_count = 5 if len(X) > 1 else 200
            seconds = np.median(timeit.repeat(partial(model.predict, X), number=1, repeat=repeat_count))
            print(f"  predict, {name} of {len(X):,}: {seconds / len(X) * 1e6:.2f} microseconds a row")


def measure_coverage(table: Table) -> None:
    """Print the fraction of the test targets that lie within the default prediction intervals."""
    coverages = []
    for training_indices, test_indices in table.generate_splits():
        model = cuvee.CuveeRegressor(random_state=0).fit(*table.take_rows(training_indices))
        X_test, y_true = table.take_rows(test_indices)
        lower, upper = model.predict_interval(X_test).T
        coverages.append(np.mean((lower <= y_true) & (y_true <= upper)))
    print(f"{table.name}: 90% intervals cover {np.mean(coverages):.1%}")


def load_multi_target_table(directory: Path, entry: dict) -> Table:
    frame = pd.read_csv(directory / entry["file"])
    return Table(entry["name"], entry["task"], frame.drop(columns=entry["target"]), frame[entry["target"]].to_numpy())


def compute_multi_target_error(model, table: Table, test_indices: np.ndarray) -> float:
    """Return the RMSE over all the targets, or the mean binary log loss over all the labels."""
    X, y_true = table.take_rows(test_indices)
    if table.is_regression:
        return compute_rmse(y_true, model.predict(X))
    probabilities = model.predict_proba(X)
    return -np.log(np.where(y_true, probabilities, 1 - probabilities).clip(MIN_PROBABILITY)).mean()


def measure_multi_target_error(table: Table) -> None:
    """Print the errors of Cuvee and of scikit-learn's MLP on a table with several targets."""
    errors = []
    for training_indices, test_indices in table.generate_splits():
        if table.is_regression:
            peer = make_peer("sklearn_mlp", table.task, table.X)
        else:
            peer = make_pipeline(StandardScaler(), MLPClassifier(early_stopping=True, random_state=0))
        X, y = table.take_rows(training_indices)
        models = [get_estimator_class(table.task)(random_state=0), peer]
        errors.append([compute_multi_target_error(model.fit(X, y), table, test_indices) for model in models])
    cuvee_error, peer_error = np.mean(errors, axis=0)
    print(f"{table.name}: Cuvee {cuvee_error:.3f}, scikit-learn's MLP {peer_error:.3f}")


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    measure_wine_speed()
    for table in load_tables(directory, LARGE_TABLE_NAMES):
        measure_thread_speedup(table.name, get_estimator_class(table.task), table.X, table.y, round_count=3)
    for table in load_tables(directory):
        if table.is_regression:
            measure_coverage(table)
    for entry in read_manifest(directory):
        if not isinstance(entry["target"], str):
            measure_multi_target_error(load_multi_target_table(directory, entry))


if __name__ == "__main__":
    main()
