"""Tuned ensembles compared with the default effort, and the speedup of a search on two Dask workers.

    python benchmarks/tuning.py DIRECTORY [scoreboard] [cluster] [--trials 50] [--only NAME...]

DIRECTORY is as for scoreboard.py. The cluster's workers are processes on this machine, with one thread each.
"""

import time
from pathlib import Path

import numpy as np
from harness import build_argument_parser, build_summary_frame, get_estimator_class
from protocol import Table, load_tables

import cuvee

WARM_UP_ROW_STEP = 10
WARM_UP_TRIAL_COUNT = 6


def make_estimator(table: Table, **settings):
    return get_estimator_class(table.task)(random_state=0, **settings)


def measure_tuning(table: Table, trial_count: int, checkpoint: Path | None) -> dict[str, float]:
    """Return the tuned error over the default error, and statistics of the search, averaged over the splits."""
    runs = []
    for training_indices, test_indices in table.generate_splits():
        X, y = table.take_rows(training_indices)
        default_model = make_estimator(table).fit(X, y)
        start_time = time.perf_counter()
        tuned_model = cuvee.tune(default_model, X, y, trial_count, checkpoint=checkpoint)
        seconds = time.perf_counter() - start_time
        errors = [table.compute_error(model, test_indices) for model in (default_model, tuned_model)]
        complete_count = sum(trial.state == "complete" for trial in tuned_model.trials_)
        runs.append([*errors, seconds, complete_count, len(tuned_model.ensemble_.members)])
    default_error, tuned_error, mean_seconds, mean_complete_count, mean_member_count = np.mean(runs, axis=0)
    error_ratio = tuned_error / default_error
    print(f"{table.name}: {error_ratio:.3f} in {mean_seconds:.0f} s", flush=True)
    return {
        "error ratio": error_ratio,
        "seconds": mean_seconds,
        "complete trials": mean_complete_count,
        "members": mean_member_count,
    }


def time_cluster_search(table: Table, trial_count: int, worker_count: int) -> tuple[float, list[float]]:
    """Run a search on a local Dask cluster, and return its seconds and those of each trial."""
    from distributed import Client, LocalCluster

    cluster = LocalCluster(
        n_workers=worker_count, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
    )
    with cluster, Client(cluster) as client:
        executor = client.get_executor()
        # A short search makes the workers import Cuvee.
        X_sample = table.X[::WARM_UP_ROW_STEP]
        y_sample = table.y[::WARM_UP_ROW_STEP]
        cuvee.tune(make_estimator(table, effort="fast"), X_sample, y_sample, WARM_UP_TRIAL_COUNT, executor=executor)
        start_time = time.perf_counter()
        model = cuvee.tune(make_estimator(table), table.X, table.y, trial_count, executor=executor)
        return time.perf_counter() - start_time, [trial.seconds for trial in model.trials_]


def measure_cluster_speedup(table: Table, trial_count: int) -> None:
    one_worker_seconds, _ = time_cluster_search(table, trial_count, worker_count=1)
    two_worker_seconds, trial_seconds = time_cluster_search(table, trial_count, worker_count=2)
    print(
        f"{table.name}: one worker {one_worker_seconds:.1f} s, two {two_worker_seconds:.1f} s,"
        f" {one_worker_seconds / two_worker_seconds:.2f}x. The trials add up to {sum(trial_seconds[1:]):.1f} s;"
        f" the first takes {trial_seconds[0]:.1f} s and the longest {max(trial_seconds):.1f} s."
    )


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("parts", nargs="*", default=["scoreboard", "cluster"])
    parser.add_argument("--trials", type=int, default=50)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--checkpoint", type=Path, help="resume from this directory, which invalidates the times")
    options = parser.parse_args()
    selected_tables = list(load_tables(options.directory, options.only))
    if "scoreboard" in options.parts:
        results = {table.name: measure_tuning(table, options.trials, options.checkpoint) for table in selected_tables}
        print(build_summary_frame(results).round(3).to_string())
    if "cluster" in options.parts:
        cluster_tables = selected_tables if options.only else selected_tables[:1]
        for table in cluster_tables:
            measure_cluster_speedup(table, options.trials)


if __name__ == "__main__":
    main()
