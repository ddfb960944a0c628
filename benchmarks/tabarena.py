"""Cuvee's rank on TabArena (Erickson et al., 2025), among the published results of 66 methods.

    python benchmarks/tabarena.py DIRECTORY [--effort fast default] [--learners network trees] [--save FILE.json]
    python benchmarks/tabarena.py DIRECTORY --plot FILE.svg --saved FILE.json...

DIRECTORY holds the tables, a tables.json as for scoreboard.py, and published.csv with each dataset, method, error and
seconds. Those errors are from TabArena-Lite: the first of three folds that OpenML drew. They are RMSE, log loss, or
1 - ROC AUC for two classes. Other folds have no published results, so only their errors are printed: develop on folds
1 and 2, and keep fold 0 for reporting. Elo is a Bradley-Terry fit to the wins on each table, with the default random
forest at 1000. "lightgbms" is the fit time over that of default LightGBM on one thread, measured in the same run.
"""

import json
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
from harness import (
    CUVEE_COLOR,
    PEER_COLOR,
    build_argument_parser,
    compute_geometric_mean,
    get_estimator_class,
    time_call,
)
from matplotlib.figure import Figure
from peers import make_peer
from protocol import Table, load_tables
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

FOLD_COUNT = 3
WARM_UP_ROW_COUNT = 200
ELO_ITERATION_COUNT = 500
ELO_SCALE = 400
REFERENCE_METHOD = "RandomForest (default)"
REFERENCE_RATING = 1000
LABELED_METHODS = [
    "LightGBM (default)",
    "CatBoost (default)",
    "CatBoost (tuned + ensemble)",
    "AutoGluon 1.4 (best, 4h)",
    "RealMLP (tuned + ensemble)",
    "TabICLv2 (default)",
    "TabPFN-3 (default)",
]
# The linear congruential generator of java.util.Random.
JAVA_MULTIPLIER = 0x5DEECE66D
JAVA_INCREMENT = 11
JAVA_MODULUS = 2**48


def shuffle_like_openml(row_count: int) -> list[int]:
    """Return the row indices after a backward Fisher-Yates shuffle, with draws from Java's `Random(0).nextInt`."""
    state = JAVA_MULTIPLIER  # Java XORs the seed with the multiplier
    order = list(range(row_count))
    for index in range(row_count - 1, 0, -1):
        bound = index + 1
        is_power_of_two = bound & index == 0
        while True:  # rejects the draws that would bias the remainder
            state = (state * JAVA_MULTIPLIER + JAVA_INCREMENT) % JAVA_MODULUS
            bits = state >> 17
            if is_power_of_two or bits - bits % bound + index < 2**31:
                break
        swap_index = (bound * bits) >> 31 if is_power_of_two else bits % bound
        order[index], order[swap_index] = order[swap_index], order[index]
    return order


def group_by_class(order: list[int], labels: list) -> None:
    """Make each class contiguous in `order`, in place, by the same sequence of swaps as OpenML's."""
    grouped_count = 0
    while grouped_count < len(order):
        label = labels[order[grouped_count]]
        for index in range(grouped_count, len(order)):
            if labels[order[index]] == label:
                order[grouped_count], order[index] = order[index], order[grouped_count]
                grouped_count += 1


def split_openml_fold(table: Table, fold_index: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the training indices and the test indices of OpenML's fold `fold_index`, which is stratified by class."""
    order = shuffle_like_openml(len(table.y))
    if table.is_regression:
        folds = np.array_split(order, FOLD_COUNT)
    else:
        group_by_class(order, table.y.tolist())
        folds = [np.array(order[start::FOLD_COUNT]) for start in range(FOLD_COUNT)]
    test_indices = folds.pop(fold_index)
    return np.concatenate(folds), test_indices


def compute_arena_error(model, table: Table, test_indices: np.ndarray) -> float:
    """Return TabArena's error for the fitted `model`: 1 - ROC AUC for two classes, or else the protocol's error."""
    if table.is_regression or len(model.classes_) != 2:
        return table.compute_error(model, test_indices)
    X, y_true = table.take_rows(test_indices)
    return 1 - roc_auc_score(y_true == model.classes_[1], model.predict_proba(X)[:, 1])


def measure_table(table: Table, fold_index: int, effort: str, learners: list[str] | None) -> dict[str, float]:
    """Return Cuvee's error on one fold of `table`, and its fit time in seconds and relative to LightGBM's."""
    training_indices, test_indices = split_openml_fold(table, fold_index)
    X, y = table.take_rows(training_indices)
    estimator_class = get_estimator_class(table.task)
    estimator_class(n_jobs=1).fit(X[:WARM_UP_ROW_COUNT], y[:WARM_UP_ROW_COUNT])  # loads the kernels
    model = estimator_class(effort=effort, learners=learners, n_jobs=1, random_state=0)
    with threadpool_limits(1):
        peer = make_peer("lightgbm", table.task, table.X)
        seconds = time_call(model.fit, X, y)
        peer_seconds = time_call(peer.fit, X, y)
    return {
        "error": compute_arena_error(model, table, test_indices),
        "seconds": seconds,
        "lightgbms": seconds / peer_seconds,
    }


def read_published_results(directory: Path, column: str) -> pd.DataFrame:
    """Return `column` of published.csv by dataset and method, for the methods that ran on every dataset."""
    results = pd.read_csv(directory / "published.csv")
    complete = results.pivot_table(index="dataset", columns="method", values="error").dropna(axis="columns")
    return results.pivot_table(index="dataset", columns="method", values=column).reindex(columns=complete.columns)


def compute_elo_ratings(directory: Path, cuvee_errors: pd.Series) -> pd.Series:
    """Rate every published method, and "Cuvee", on the tables that index `cuvee_errors`."""
    errors = read_published_results(directory, "error").loc[cuvee_errors.index].assign(Cuvee=cuvee_errors)
    method_errors = errors.to_numpy()[:, :, None]
    opponent_errors = errors.to_numpy()[:, None, :]
    wins = (method_errors < opponent_errors).sum(axis=0) + 0.5 * (method_errors == opponent_errors).sum(axis=0)
    np.fill_diagonal(wins, 0)
    strengths = np.ones(len(wins))
    for _ in range(ELO_ITERATION_COUNT):
        strengths = wins.sum(axis=1) / ((wins + wins.T) / (strengths[:, None] + strengths)).sum(axis=1)
        strengths /= strengths.mean()
    ratings = pd.Series(ELO_SCALE * np.log10(strengths), errors.columns)
    return ratings - ratings[REFERENCE_METHOD] + REFERENCE_RATING


def plot_ratings(directory: Path, results_by_effort: dict[str, pd.DataFrame], path: Path) -> None:
    """Plot every method's rating against its fit time to `path`, and print the labeled points."""
    default_results = results_by_effort["default"]
    ratings = compute_elo_ratings(directory, default_results.error)
    seconds = compute_geometric_mean(read_published_results(directory, "seconds").loc[default_results.index])
    points = {name: (seconds[name], ratings[name]) for name in LABELED_METHODS}
    for effort, results in results_by_effort.items():
        rating = compute_elo_ratings(directory, results.error)["Cuvee"]
        points[f"Cuvee {effort}"] = compute_geometric_mean(results.seconds), rating

    figure = Figure((7.2, 4.2), layout="tight")
    axes = figure.add_subplot(xscale="log", xlabel="Seconds a fit (geometric mean)", ylabel="Elo")
    axes.plot(seconds, ratings[seconds.index], ".", color="#BBBBBB")
    for name, (x, y) in points.items():
        axes.plot(x, y, "o", color=CUVEE_COLOR if name.startswith("Cuvee") else PEER_COLOR)
        is_label_on_left = x > 1000 or name.startswith("TabICL")
        offset, alignment = ((-6, -3), "right") if is_label_on_left else ((6, -3), "left")
        axes.annotate(name, (x, y), offset, textcoords="offset points", ha=alignment, size=8)
        print(f"{name}: Elo {y:.0f}, {x:.3g} s")
    axes.set_ylim(bottom=950)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "cuvee"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--effort", nargs="+", default=["fast", "default", "best"])
    parser.add_argument("--learners", nargs="+")
    parser.add_argument("--fold", type=int, choices=range(FOLD_COUNT), default=0)
    parser.add_argument("--only", nargs="+")
    parser.add_argument("--save", type=Path)
    parser.add_argument("--saved", type=Path, nargs="+", default=[])
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()

    measurements = {}
    for path in options.saved:
        measurements |= json.loads(path.read_text())
    if not measurements:
        for effort in options.effort:
            measurements[effort] = {
                table.name: measure_table(table, options.fold, effort, options.learners)
                for table in load_tables(options.directory, options.only)
            }
    if options.save:
        options.save.write_text(json.dumps(measurements))

    results_by_effort = {effort: pd.DataFrame(rows).T for effort, rows in measurements.items()}
    for effort, results in results_by_effort.items():
        if options.fold == 0:
            print(f"{effort}, Elo {compute_elo_ratings(options.directory, results.error)['Cuvee']:.0f}")
        else:
            print(effort)
        means = compute_geometric_mean(results).to_frame("mean").T
        print(pd.concat([results, means]).round(4).to_string())
    if options.plot:
        plot_ratings(options.directory, results_by_effort, options.plot)


if __name__ == "__main__":
    main()
