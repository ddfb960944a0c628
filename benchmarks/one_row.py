"""The time to predict one row, passed as a dict, compared with CatBoost's for the same row as a list.

    taskset -c 0 python benchmarks/one_row.py DIRECTORY [--only NAME...]

Each call predicts a different row. CatBoost has its default settings, and predicts on one thread.
"""

import time
import warnings
from collections.abc import Callable
from pathlib import Path

import catboost
import numpy as np
import pandas as pd
from harness import build_argument_parser, get_estimator_class
from protocol import Table, load_tables

import cuvee

TIMED_ROW_COUNT = 300
ROUND_COUNT = 7
EFFORTS = ("default", "fast")


def measure_table(table: Table) -> dict[str, float]:
    """Return the microseconds a row for CatBoost and for each of `EFFORTS`."""
    training_indices, test_indices = next(table.generate_splits())
    string_columns = [name for name in table.X if not pd.api.types.is_numeric_dtype(table.X[name])]
    X = table.X.fillna(dict.fromkeys(string_columns, ""))
    X_train = X.iloc[training_indices]
    y_train = table.y[training_indices]
    records = X.iloc[test_indices[:TIMED_ROW_COUNT]].to_dict("records")
    method_name = "predict" if table.is_regression else "predict_proba"

    peer_class = catboost.CatBoostRegressor if table.is_regression else catboost.CatBoostClassifier
    peer = peer_class(cat_features=string_columns, verbose=0, allow_writing_files=False).fit(X_train, y_train)
    peer_predict = getattr(peer, method_name)
    peer_rows = [list(record.values()) for record in records]
    cases = {"CatBoost": (lambda row: peer_predict(row, thread_count=1), peer_rows)}
    for effort in EFFORTS:
        model = get_estimator_class(table.task)(effort, random_state=0).fit(X_train, y_train)
        cases[effort] = getattr(model, method_name), records
    return measure_microseconds(cases)


def measure_date_and_text(row_count: int = 3000) -> dict[str, float]:
    """Return the microseconds a row on synthetic rows, whose date and text must be coerced as a table's are."""
    rng = np.random.default_rng(0)
    days = rng.integers(1000, size=row_count)
    word_indices = rng.integers(200, size=(row_count, 6))
    X = pd.DataFrame({"day": (np.datetime64("2020-01-01") + days).astype(str), "size": rng.random(row_count)})
    X["note"] = [" ".join(f"word{index}" for index in row) for row in word_indices]
    y = days % 7 + X["size"] + (word_indices < 20).sum(axis=1)
    records = X[:TIMED_ROW_COUNT].to_dict("records")
    cases = {effort: (cuvee.CuveeRegressor(effort, random_state=0).fit(X, y).predict, records) for effort in EFFORTS}
    return measure_microseconds(cases)


def measure_microseconds(cases: dict[str, tuple[Callable, list]]) -> dict[str, float]:
    """Time each case's function on each of its rows, in alternating rounds, and return the median for one row."""
    seconds_by_case = {name: [] for name in cases}
    for _ in range(ROUND_COUNT):
        for name, (predict, rows) in cases.items():
            start_time = time.perf_counter()
            for row in rows:
                predict(row)
            seconds_by_case[name].append((time.perf_counter() - start_time) / len(rows))
    return {name: 1e6 * np.median(seconds) for name, seconds in seconds_by_case.items()}


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", default=["bank_marketing", "white_wine_score"])
    options = parser.parse_args()
    warnings.simplefilter("ignore", cuvee.TableWarning)
    results = pd.DataFrame(
        {table.name: measure_table(table) for table in load_tables(options.directory, options.only)}
    ).T
    results.loc["a date and text"] = measure_date_and_text()
    print("Microseconds a row", results.round().to_string(), sep="\n")


if __name__ == "__main__":
    main()
