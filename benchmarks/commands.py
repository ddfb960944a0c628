"""The time of whole commands, with and without compiled kernels, of the reader, and of the report.

python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from importlib import resources
from pathlib import Path

import numpy as np
import polars as pl
from engine_race import time_interleaved
from harness import build_argument_parser

import cuvee

WINE_PATH = str(resources.files("cuvee.datasets") / "winequality-white.csv")
WINE_TRAINING_ROW_COUNT = 4000
LARGE_REPORT_ROW_COUNT = 1_000_000
WARM_ROUND_COUNT = 5
COLD_ROUND_COUNT = 2


def run_python(*arguments: object, is_cold: bool = False) -> None:
    """Run Python in a subprocess. If `is_cold`, its kernel cache is empty."""
    with tempfile.TemporaryDirectory() as empty_directory:
        environment = dict(os.environ)
        if is_cold:
            environment["NUMBA_CACHE_DIR"] = empty_directory
        subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)


def measure_command(arguments: list, is_cold: bool) -> None:
    """Print the time of one `cuvee` command, in seconds and relative to importing scikit-learn's MLP."""
    run_command = partial(run_python, "-m", "cuvee", *arguments, is_cold=is_cold)
    run_import = partial(run_python, "-c", "import sklearn.neural_network")
    seconds, import_seconds = time_interleaved(
        [run_command, run_import], COLD_ROUND_COUNT if is_cold else WARM_ROUND_COUNT
    )
    label = f"{arguments[0]}, with no compiled kernels" if is_cold else arguments[0]
    print(
        f"cuvee {label}: {np.median(seconds):.2f} s, {np.median(seconds / import_seconds):.1f}x"
        f" an import of scikit-learn's MLP ({np.median(import_seconds):.2f} s)"
    )


def measure_commands(output_directory: Path) -> None:
    fit_arguments = ["fit", WINE_PATH, "--target", "quality", "--out", output_directory, "--force"]
    predict_arguments = ["predict", output_directory, WINE_PATH]
    for arguments in (["--help"], ["inspect", WINE_PATH], fit_arguments, predict_arguments):
        measure_command(arguments, is_cold=False)
    for arguments in (fit_arguments, predict_arguments, ["compile"]):
        measure_command(arguments, is_cold=True)


def measure_reader(path: Path, row_count: int = 1_650_000) -> None:
    """Write a large CSV file to `path`, and print the time to read it, in seconds and relative to polars's."""
    rng = np.random.default_rng(0)
    categories = pl.Series(["red", "green", "blue", "None"])
    columns = {f"x{index}": rng.normal(size=row_count).round(5) for index in range(10)}
    columns |= {f"n{index}": rng.integers(10_000, size=row_count) for index in range(4)}
    columns |= {name: categories[rng.integers(len(categories), size=row_count)] for name in ("a", "b")}
    columns["day"] = np.datetime64("2020-01-01") + rng.integers(999, size=row_count)
    pl.DataFrame(columns).write_csv(path)
    seconds, polars_seconds = time_interleaved(
        [partial(cuvee.read_table, path), partial(pl.read_csv, path)], WARM_ROUND_COUNT
    )
    print(
        f"read_table, {path.stat().st_size / 1e6:.0f} MB:"
        f" {np.median(seconds):.2f} s, {np.median(seconds / polars_seconds):.2f}x polars's"
    )


def measure_report(model, X: np.ndarray, y: np.ndarray, path: Path, repeat_count: int) -> None:
    """Print the time to evaluate `model` and save the report to `path`, and the size of that file."""
    seconds = timeit.repeat(lambda: cuvee.evaluate(model, X, y).save(path), number=1, repeat=repeat_count)
    print(
        f"report, {type(model).__name__}, {len(X):,} rows:"
        f" {np.median(seconds):.1f} s, {path.stat().st_size / 1e6:.2f} MB"
    )


def measure_reports(path: Path) -> None:
    """Measure a report on the wine table's test rows, and one on many perturbed copies of them."""
    X, y = cuvee.datasets.load_wine_quality(return_X_y=True)
    X_train, X_test = np.split(X, [WINE_TRAINING_ROW_COUNT])
    y_train, y_test = np.split(y, [WINE_TRAINING_ROW_COUNT])
    rng = np.random.default_rng(0)
    row_indices = rng.integers(len(y_test), size=LARGE_REPORT_ROW_COUNT)
    for model in (cuvee.CuveeRegressor(random_state=0), cuvee.CuveeClassifier(random_state=0)):
        model.fit(X_train, y_train)
        X_large = X_test[row_indices] * rng.normal(1, 0.001, (len(row_indices), X.shape[1]))
        measure_report(model, X_test, y_test, path, repeat_count=3)
        measure_report(model, X_large, y_test[row_indices], path, repeat_count=1)


def main() -> None:
    build_argument_parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        measure_commands(Path(temporary_directory))
        measure_reader(Path(temporary_directory, "large.csv"))
        measure_reports(Path(temporary_directory, "report.html"))


if __name__ == "__main__":
    main()
