"""The time of every public function and command, on tables of several shapes, compared with its nearest peer's.

    python benchmarks/interfaces.py [--rows 100 10000 1000000] [--columns 10 100] [--classes 3] [--words 0]
                                    [--only NAME...]

Each entry gives Cuvee's seconds and, in parentheses, the peer's. A tenth of the columns are strings. Ensembles have the
effort "fast", whose peer is LightGBM. MLPs run three epochs on the numeric columns. Commands are whole processes.
"""

import itertools
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
from harness import build_argument_parser, time_call
from sklearn import neural_network
from sklearn.base import clone

import cuvee

CATEGORIES = pl.Series(list("abcdefgh"))
MAX_CATEGORY_COUNT = 9
TERM_COUNT = 5000
MIN_TOTAL_SECONDS = 0.5

Case = tuple[str, Callable] | tuple[str, Callable, Callable]
"""A name, Cuvee's call and, if there is one, the peer's."""


def generate_table(row_count: int, column_count: int, word_count: int) -> tuple[pl.DataFrame, pl.Series]:
    """Generate `X` and `y`. Unless `word_count` is 0, one column is text, whose first word predicts the target."""
    rng = np.random.default_rng(0)
    string_column_count = column_count // 10
    x = rng.normal(size=(column_count - string_column_count, row_count)).round(3)
    columns = {f"x{index}": values for index, values in enumerate(x)}
    for index in range(string_column_count):
        columns[f"word{index}"] = CATEGORIES.gather(rng.integers(len(CATEGORIES), size=row_count))
    y = np.sin(2 * x[0]) + x[1] * x[2] + rng.normal(0, 0.3, row_count)
    if word_count:
        terms = pl.Series([f"term{index}" for index in range(TERM_COUNT)])
        words = [terms.gather(np.digitize(y, [-1, 0, 1]))]
        words += [terms.gather(rng.zipf(1.3, row_count) % TERM_COUNT) for _ in range(word_count - 1)]
        columns["word0"] = pl.select(pl.concat_str(words, separator=" ")).to_series()
    return pl.DataFrame(columns), pl.Series("y", y.round(3))


def format_best_time(function: Callable) -> str:
    """Call `function` repeatedly for `MIN_TOTAL_SECONDS`, and format its shortest time to two significant digits."""
    seconds = []
    while sum(seconds) < MIN_TOTAL_SECONDS:
        seconds.append(time_call(function))
    rounded = float(f"{min(seconds):.2g}")
    return f"{rounded:g}"


def generate_cases(X: pl.DataFrame, y: pl.Series, class_count: int, directory: Path) -> Iterator[Case]:
    """Yield every case. They must be run in order, because later ones use what earlier ones fit or write."""
    csv_path = directory / "table.csv"
    model_path = directory / "model.cuvee"
    yield from generate_reader_cases(X.with_columns(y), csv_path)
    yield from generate_estimator_cases(X, y.to_numpy(), class_count, model_path)
    yield "cuvee.fit", lambda: cuvee.fit(csv_path, "y", effort="fast")
    yield from generate_command_cases(csv_path, model_path)


def generate_reader_cases(table: pl.DataFrame, csv_path: Path) -> Iterator[Case]:
    """Write `table` to `csv_path`, and in other formats next to it, and yield a case that reads each file."""
    jsonl_path = csv_path.with_suffix(".jsonl")
    parquet_path = csv_path.with_suffix(".parquet")
    table.write_csv(csv_path)
    table.write_ndjson(jsonl_path)
    table.write_parquet(parquet_path)
    yield "read_table", lambda: cuvee.read_table(csv_path), lambda: pd.read_csv(csv_path)
    yield "read_table, JSON Lines", lambda: cuvee.read_table(jsonl_path), lambda: pd.read_json(jsonl_path, lines=True)
    yield "read_table, Parquet", lambda: cuvee.read_table(parquet_path), lambda: pd.read_parquet(parquet_path)


def generate_estimator_cases(X: pl.DataFrame, y: np.ndarray, class_count: int, model_path: Path) -> Iterator[Case]:
    """Yield the cases of the Python estimators. One saves the regressor to `model_path`."""
    directory = model_path.parent
    report_path = directory / "report.html"
    booster_path = directory / "trees"
    categorical = [column.name for column in X if column.dtype == pl.String and column.n_unique() <= MAX_CATEGORY_COUNT]
    frame = X.cast(dict.fromkeys(categorical, pl.Categorical)).to_pandas()
    peer_frame = frame.select_dtypes(["number", "category"])  # LightGBM does not accept text
    numbers = X.select(pl.col(pl.Float64)).to_numpy(order="c")
    labels = np.digitize(y, np.quantile(y, np.arange(1, class_count) / class_count))
    regressor = cuvee.CuveeRegressor("fast")
    peer_regressor = lightgbm.LGBMRegressor(verbose=-1)
    classifier = cuvee.CuveeClassifier("fast")
    peer_classifier = lightgbm.LGBMClassifier(verbose=-1)
    mlp = cuvee.MLPRegressor(max_iter=3)
    peer_mlp = neural_network.MLPRegressor(max_iter=3)

    yield "fit", lambda: regressor.fit(frame, y), lambda: peer_regressor.fit(peer_frame, y)
    yield "predict", lambda: regressor.predict(frame), lambda: peer_regressor.predict(peer_frame)
    yield "explain", lambda: regressor.explain(frame)
    yield "drift and its page", lambda: cuvee.drift(regressor, frame).save(directory / "drift.html")
    yield "predict_interval", lambda: regressor.predict_interval(frame)
    yield "fit, classes", lambda: classifier.fit(frame, labels), lambda: peer_classifier.fit(peer_frame, labels)
    yield "predict_proba", lambda: classifier.predict_proba(frame), lambda: peer_classifier.predict_proba(peer_frame)
    yield "plain fit", lambda: mlp.fit(numbers, y), lambda: peer_mlp.fit(numbers, y)
    yield "plain partial_fit", lambda: mlp.partial_fit(numbers, y), lambda: peer_mlp.partial_fit(numbers, y)
    yield "plain predict", lambda: mlp.predict(numbers), lambda: peer_mlp.predict(numbers)
    yield "evaluate and its page", lambda: cuvee.evaluate(regressor, frame, y).save(report_path)
    yield "evaluate, classes", lambda: cuvee.evaluate(classifier, frame, labels).save(report_path)
    yield "save", lambda: regressor.save(model_path), lambda: peer_regressor.booster_.save_model(booster_path)
    yield "load", lambda: cuvee.load(model_path), lambda: lightgbm.Booster(model_file=booster_path)
    yield "to_onnx", lambda: regressor.to_onnx(directory / "model.onnx")
    yield "tune, 2 trials", lambda: cuvee.tune(clone(regressor).set_params(width=32, random_state=0), frame, y, 2)


def generate_command_cases(csv_path: Path, model_path: Path) -> Iterator[Case]:
    def make_call(*arguments: object) -> Callable:
        return lambda: subprocess.run([sys.executable, "-m", "cuvee", *arguments], check=True, capture_output=True)

    directory = model_path.parent
    fit_arguments = [csv_path, "--target", "y", "--effort", "fast", "--out", directory / "fit", "--force"]
    yield "cuvee inspect", make_call("inspect", csv_path)
    yield "cuvee predict", make_call("predict", model_path, csv_path, "--out", directory / "out.csv")
    yield "cuvee evaluate", make_call("evaluate", model_path, csv_path, "--out", directory / "evaluation")
    yield "cuvee drift", make_call("drift", model_path, csv_path, "--out", directory / "drift")
    yield "cuvee export", make_call("export", model_path, "--out", directory / "model.onnx", "--force")
    yield "cuvee fit", make_call("fit", *fit_arguments)
    yield "cuvee tune, 10 s limit", make_call("tune", *fit_arguments, "--time-limit", "10")


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 10_000, 1_000_000])
    parser.add_argument("--columns", nargs="+", type=int, default=[10, 100])
    parser.add_argument("--classes", type=int, default=3)
    parser.add_argument("--words", type=int, default=0, help="make one column text, with this many words in each row")
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore")

    results: dict[str, dict[str, str]] = {}
    for row_count, column_count in itertools.product(options.rows, options.columns):
        X, y = generate_table(row_count, column_count, options.words)
        with tempfile.TemporaryDirectory() as temporary_directory:
            for name, call, *peer_calls in generate_cases(X, y, options.classes, Path(temporary_directory)):
                if options.only and name not in options.only:
                    continue
                entry = format_best_time(call)
                for peer_call in peer_calls:
                    entry += f" ({format_best_time(peer_call)})"
                results.setdefault(f"{row_count:,} x {column_count}", {})[name] = entry
    print(pd.DataFrame(results).to_string())


if __name__ == "__main__":
    main()
