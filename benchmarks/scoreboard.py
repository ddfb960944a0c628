"""The ensemble's error and fit time compared with its peers', on real tables.

    taskset -c 0 python benchmarks/scoreboard.py DIRECTORY [--race catboost lightgbm] [--plot FILE.svg]

DIRECTORY holds the tables and a tables.json that lists each one's name, file, target and task.
Errors are divided by default CatBoost's. The peers' errors come from peer_errors.json, recorded with
peers.py under protocol.py (scikit-learn 1.9.1, LightGBM 4.7.0, CatBoost 1.2.10, pytabkit 1.8.0), or
are measured for a table that is not there. Times are never recorded: --race fits those peers in the
same run, on the first fold of each table.
"""

import json
from collections.abc import Callable
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from harness import (
    CUVEE_COLOR,
    PEER_COLOR,
    build_argument_parser,
    build_summary_frame,
    get_estimator_class,
    time_call,
)
from matplotlib.figure import Figure
from peers import PEER_NAMES, make_peer
from protocol import Table, load_tables
from threadpoolctl import threadpool_limits

RECORDED_ERRORS = json.loads(Path(__file__).with_name("peer_errors.json").read_text())
EFFORTS = ("fast", "default", "best")
REFERENCE_PEER = "catboost"
WARM_UP_ROW_STEP = 20


def cross_validate(make_model: Callable, table: Table, max_split_count: int | None = None) -> tuple[float, float]:
    """Return the mean error over the splits of `table`, and the seconds of the first split's fit."""
    errors = []
    seconds = []
    for training_indices, test_indices in islice(table.generate_splits(), max_split_count):
        model = make_model()
        seconds.append(time_call(model.fit, *table.take_rows(training_indices)))
        errors.append(table.compute_error(model, test_indices))
    return float(np.mean(errors)), seconds[0]


def measure_table(table: Table, efforts: list[str], peer_names: list[str], thread_count: int) -> tuple[dict, dict]:
    """Return the errors relative to `REFERENCE_PEER`'s, and the fit times, each by effort or peer name."""
    estimator_class = get_estimator_class(table.task)
    estimator_class("fast").fit(table.X[::WARM_UP_ROW_STEP], table.y[::WARM_UP_ROW_STEP])  # loads the kernels
    errors = dict(RECORDED_ERRORS.get(table.name, {}))
    seconds = {}
    for effort in efforts:
        make_model = partial(estimator_class, effort, n_jobs=thread_count, random_state=0)
        errors[effort], seconds[effort] = cross_validate(make_model, table)

    required_names = peer_names if REFERENCE_PEER in errors else [REFERENCE_PEER, *peer_names]
    with threadpool_limits(thread_count):
        for name in dict.fromkeys(required_names):
            make_model = partial(make_peer, name, table.task, table.X, thread_count)
            if name in errors:
                _, seconds[name] = cross_validate(make_model, table, max_split_count=1)
            else:
                errors[name], seconds[name] = cross_validate(make_model, table)
    return {name: error / errors[REFERENCE_PEER] for name, error in errors.items()}, seconds


def plot_errors(errors: pd.DataFrame, seconds: pd.DataFrame, path: Path) -> None:
    """Plot each timed model's mean and median relative error against its fit time, to `path`."""
    figure = Figure((6.4, 3.8), layout="tight")
    axes = figure.add_subplot(
        xscale="log", xlabel="Seconds a fit (geometric mean)", ylabel="Error relative to CatBoost"
    )
    for name in seconds:
        x = seconds.loc["mean", name]
        color = CUVEE_COLOR if name in EFFORTS else PEER_COLOR
        (mean_marker,) = axes.plot(x, errors.loc["mean", name], "o", color=color)
        (median_marker,) = axes.plot(x, errors.loc["median", name], "o", color=color, fillstyle="none")
        label = f"Cuvee {name}" if name in EFFORTS else name
        axes.annotate(label, (x, errors.loc["mean", name]), (7, -3), textcoords="offset points")
    axes.margins(x=0.2)
    axes.legend([mean_marker, median_marker], ["Geometric mean", "Median"])
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--effort", nargs="+", choices=EFFORTS, default=EFFORTS)
    parser.add_argument("--race", nargs="+", choices=PEER_NAMES, default=[])
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()

    errors_by_table = {}
    seconds_by_table = {}
    for table in load_tables(options.directory, options.only):
        errors_by_table[table.name], seconds_by_table[table.name] = measure_table(
            table, options.effort, options.race, options.threads
        )
    errors = build_summary_frame(errors_by_table)
    seconds = build_summary_frame(seconds_by_table)
    print("Error relative to CatBoost", errors.round(3).to_string(), sep="\n", end="\n\n")
    print("Seconds", seconds.round(3).to_string(), sep="\n")
    if options.plot:
        plot_errors(errors, seconds, options.plot)


if __name__ == "__main__":
    main()
