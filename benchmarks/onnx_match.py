"""ONNX Runtime compared with `predict` on real tables, with some missing values and some unseen categories.

    python benchmarks/onnx_match.py DIRECTORY

DIRECTORY is as for scoreboard.py. It prints each table's largest difference, in probability or in standard deviations.
"""

import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl
from harness import build_argument_parser, get_estimator_class
from protocol import read_manifest

import cuvee

CORRUPTED_VALUE_COUNT = 20


def corrupt_column(column: pl.Series, rng: np.random.Generator) -> pl.Series:
    """Return a copy of `column` with some missing values and, if it holds strings, some of an unseen category."""
    corrupted = column.clone().scatter(rng.choice(len(column), CORRUPTED_VALUE_COUNT, replace=False), None)
    if column.dtype != pl.String:
        return corrupted
    return corrupted.scatter(rng.choice(len(column), CORRUPTED_VALUE_COUNT, replace=False), "unseen")


def to_onnx_input(column: pl.Series) -> np.ndarray:
    if column.dtype == pl.String:
        return column.fill_null("").to_numpy()
    numbers = column.dt.epoch("s") if column.dtype.is_temporal() else column
    return numbers.cast(pl.Float64).to_numpy()


def run_onnx_model(model, X: pl.DataFrame) -> list[np.ndarray]:
    """Export `model`, and return the outputs of ONNX Runtime for `X`."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        path = Path(temporary_directory, "model.onnx")
        model.to_onnx(path)
        session = onnxruntime.InferenceSession(path)
    input_names = [model_input.name for model_input in session.get_inputs()]
    return session.run(None, {name: to_onnx_input(X[name]) for name in input_names})


def measure_max_difference(directory: Path, entry: dict, rng: np.random.Generator) -> float:
    """Fit a model to four fifths of a table, and compare its two forms on a corrupted copy of the remaining rows."""
    table = cuvee.read_table(directory / entry["file"]).sample(fraction=1, shuffle=True, seed=0)
    X = table.drop(entry["target"])
    y = table[entry["target"]]
    test_row_count = len(table) // 5
    model = get_estimator_class(entry["task"])(random_state=0).fit(X[test_row_count:], y[test_row_count:])
    X_test = pl.DataFrame([corrupt_column(column, rng) for column in X[:test_row_count]])
    outputs = run_onnx_model(model, X_test)
    if entry["task"] == "regression":
        differences = (outputs[0] - model.predict(X_test)) / y.to_numpy().std(axis=0)
    else:
        differences = outputs[1] - model.predict_proba(X_test)
    return np.abs(differences).max()


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    directory = parser.parse_args().directory
    rng = np.random.default_rng(0)
    for entry in read_manifest(directory):
        print(f"{entry['name']:20} {measure_max_difference(directory, entry, rng):.1e}")


if __name__ == "__main__":
    main()
