"""Fits on millions of rows, and `cuvee predict` on ten million. Linux only, since it reads /proc.

    python benchmarks/scale.py [fit] [predict] [--rows 500000 5000000] [--peers lightgbm catboost]

Each measurement runs in a separate process, on every core. CatBoost runs only at the first size.
"""

import math
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from harness import build_argument_parser, read_memory_bytes, run_in_new_process, time_call
from peers import make_peer
from protocol import compute_rmse

import cuvee

CARDINALITIES = (2, 3, 4, 5, 8, 12, 20, 50, 200, 2000)
TEST_ROW_COUNT = 100_000
CHUNK_ROW_COUNT = 100_000
WARM_UP_ROW_COUNT = 500
PREDICT_TRAINING_ROW_COUNT = 20_000
MAX_GENERATED_ROW_COUNT = 1_000_000  # a larger file repeats these rows
PANDAS_ROW_GROUP_SIZE = 1 << 20
# Runs the command line, and prints the process's peak memory in KiB when it exits.
COMMAND_SCRIPT = (
    "import atexit;"
    " atexit.register(lambda: print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0]));"
    " import cuvee.__main__"
)


def generate_table(row_count: int, seed: int) -> tuple[pl.DataFrame, np.ndarray]:
    """Generate 30 real columns, 6 counts, 4 flags and 10 categorical columns, and a target with noise of variance 1."""
    rng = np.random.default_rng(seed)
    effect_rng = np.random.default_rng(0)  # the categories' effects are the same for every seed
    x = rng.standard_normal((30, row_count))
    x[20:25] = np.exp(x[20:25])
    counts = rng.poisson(4, (6, row_count))
    flags = rng.random((4, row_count)) < 0.3
    effects = []
    categorical_columns = []
    for cardinality in CARDINALITIES:
        codes = (cardinality * rng.random(row_count) ** 2).astype(np.int16)
        effects.append(effect_rng.standard_normal(cardinality)[codes])
        categorical_columns.append(pl.Series([f"level {code}" for code in range(cardinality)]).gather(codes))

    y = 2 * np.sin(2 * x[0]) + x[1] * x[2] + np.abs(x[3]) * effects[4] + 2 * (x[4] > 0.5) * (x[5] < 0)
    y += np.log(x[20]) * np.tanh(x[6]) + np.sqrt(counts[0]) + 1.5 * flags[0] * x[7] + np.tanh(x[8:16].sum(axis=0))
    y += sum(effects[5:]) / 2 + (counts[1] % 2) + x[25] / 2 + rng.standard_normal(row_count)
    x[25:][rng.random((5, row_count)) < 0.05] = np.nan

    groups = {"real": x, "count": counts, "flag": flags.astype(np.int8), "category": categorical_columns}
    columns = {f"{prefix}_{index}": values for prefix, group in groups.items() for index, values in enumerate(group)}
    return pl.DataFrame(columns), y


def measure_fit(model_name: str, row_count: int, library: str) -> dict[str, float]:
    """Return the time, the extra peak memory and the test error of one fit, on a data frame of `library`."""
    X, y = generate_table(row_count, seed=1)
    X_test, y_test = generate_table(TEST_ROW_COUNT, seed=2)
    if library == "pandas":
        X = X.to_pandas()
        X_test = X_test.to_pandas()
    else:  # in many chunks, as if read from a CSV file
        X = pl.concat(X.iter_slices(CHUNK_ROW_COUNT), rechunk=False)
    if model_name == "cuvee":
        model = cuvee.CuveeRegressor(random_state=0)
    else:
        model = make_peer(model_name, "regression", X, thread_count=-1)
    cuvee.CuveeRegressor("fast").fit(X[:WARM_UP_ROW_COUNT], y[:WARM_UP_ROW_COUNT])  # loads the kernels

    time.sleep(2)  # lets the allocators release the memory that generating the table used
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    initial_bytes = read_memory_bytes("VmRSS")
    seconds = time_call(model.fit, X, y)
    extra_bytes = read_memory_bytes("VmHWM") - initial_bytes
    float32_bytes = 4 * row_count * X.shape[1]
    return {
        "seconds": seconds,
        "extra GB": extra_bytes / 1e9,
        "over float32": extra_bytes / float32_bytes,
        "RMSE": compute_rmse(y_test, model.predict(X_test)),
    }


def measure_fits(row_counts: list[int], peer_names: list[str], library: str) -> None:
    """Print `measure_fit` for Cuvee, on a data frame of `library`, and for each peer, on one of pandas."""
    results = {}
    for row_count in row_counts:
        results["cuvee", row_count] = run_in_new_process(measure_fit, "cuvee", row_count, library)
        for name in peer_names:
            if name != "catboost" or row_count == row_counts[0]:
                results[name, row_count] = run_in_new_process(measure_fit, name, row_count, "pandas")
    print(pd.DataFrame(results).T.round(3).to_string())


def write_prediction_inputs(directory: Path, row_count: int) -> None:
    """Write model.cuvee to `directory`, and at least `row_count` rows to each of rows.csv and rows.parquet."""
    model = cuvee.CuveeRegressor(random_state=0).fit(*generate_table(PREDICT_TRAINING_ROW_COUNT, seed=1))
    model.save(directory / "model.cuvee")
    X, _ = generate_table(min(row_count, MAX_GENERATED_ROW_COUNT), seed=2)
    X = X.with_columns(pl.col(pl.Float64).round(4).fill_nan(None))
    table = pl.concat([X.lazy()] * math.ceil(row_count / len(X)))
    table.sink_csv(directory / "rows.csv")
    table.sink_parquet(directory / "rows.parquet", row_group_size=PANDAS_ROW_GROUP_SIZE)


def measure_predictions(directory: Path, row_count: int) -> None:
    """Print the time and the peak memory of `cuvee predict` on a CSV file and on a Parquet file."""
    run_in_new_process(write_prediction_inputs, directory, row_count)
    for extension in ("csv", "parquet"):
        input_path = directory / f"rows.{extension}"
        output_path = directory / f"out.{extension}"
        command = [sys.executable, "-c", COMMAND_SCRIPT, "predict", directory, input_path, "--out", output_path]
        start_time = time.perf_counter()
        peak_bytes = 1024 * int(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
        seconds = time.perf_counter() - start_time
        print(
            f"predict, {row_count:,} rows, {input_path.stat().st_size / 1e9:.1f} GB of {extension}:"
            f" {seconds:.0f} s, {peak_bytes / 1e9:.2f} GB"
        )
        output_path.unlink()


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("parts", nargs="*", default=["fit", "predict"])
    parser.add_argument("--rows", nargs="+", type=int, default=[500_000, 5_000_000])
    parser.add_argument("--peers", nargs="*", default=["lightgbm", "catboost"])
    parser.add_argument("--library", choices=("pandas", "polars"), default="pandas")
    parser.add_argument("--predicted-rows", type=int, default=10_000_000)
    options = parser.parse_args()
    if "fit" in options.parts:
        measure_fits(options.rows, options.peers, options.library)
    if "predict" in options.parts:
        with tempfile.TemporaryDirectory() as temporary_directory:
            measure_predictions(Path(temporary_directory), options.predicted_rows)


if __name__ == "__main__":
    main()
