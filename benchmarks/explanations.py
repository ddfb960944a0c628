"""`explain` compared with exact Shapley values, on each table's first eight columns, and its time with `predict`'s.

    python benchmarks/explanations.py DIRECTORY [--only NAME...]

The exact values average over training rows. The correlation is over all of 30 rows' contributions.
"""

import warnings
from collections.abc import Callable
from math import comb
from pathlib import Path

import numpy as np
import pandas as pd
from harness import build_argument_parser, get_estimator_class, time_call
from protocol import Table, load_tables

import cuvee

COLUMN_COUNT = 8
MAX_TRAINING_ROW_COUNT = 5000
EXPLAINED_ROW_COUNT = 30
BACKGROUND_ROW_COUNT = 120
TIMED_ROW_COUNT = 5000
REPEAT_COUNT = 3


def compute_shapley_values(predict: Callable, X: pd.DataFrame, background: pd.DataFrame) -> np.ndarray:
    """Return exact Shapley values of shape (rows, columns, ...), from the mean prediction for every column subset."""
    row_count, column_count = X.shape
    repeated_rows = X.iloc[np.arange(row_count).repeat(len(background))].reset_index(drop=True)
    tiled_background = background.iloc[np.tile(np.arange(len(background)), row_count)].reset_index(drop=True)
    subsets = range(1 << column_count)  # bit masks of the columns
    means = []
    for subset in subsets:
        fixed_columns = {name: repeated_rows[name] for index, name in enumerate(X) if subset & (1 << index)}
        predictions = predict(tiled_background.assign(**fixed_columns))
        means.append(predictions.reshape(row_count, len(background), *predictions.shape[1:]).mean(axis=1))

    contributions = []
    for index in range(column_count):
        column_bit = 1 << index
        weighted_differences = (
            (means[subset | column_bit] - means[subset]) / comb(column_count - 1, subset.bit_count())
            for subset in subsets
            if not subset & column_bit
        )
        contributions.append(sum(weighted_differences))
    return np.stack(contributions, axis=1) / column_count


def measure_table(table: Table) -> dict[str, float]:
    """Return the correlation of `explain` with the exact values, and its time relative to that of a prediction."""
    training_indices, test_indices = next(table.generate_splits())
    training_indices = training_indices[:MAX_TRAINING_ROW_COUNT]
    X = table.X.iloc[:, :COLUMN_COUNT]
    X_train = X.iloc[training_indices]
    model = get_estimator_class(table.task)(random_state=0, n_jobs=1).fit(X_train, table.y[training_indices])

    def predict(rows: pd.DataFrame) -> np.ndarray:
        if table.is_regression:
            return model.predict(rows)
        probabilities = model.predict_proba(rows)
        if model.positive_ is None:
            return probabilities
        return probabilities[:, list(model.classes_).index(model.positive_)]

    X_explained = X.iloc[test_indices].sample(EXPLAINED_ROW_COUNT, random_state=0)
    background = X_train.sample(BACKGROUND_ROW_COUNT, random_state=0)
    expected = compute_shapley_values(predict, X_explained, background)
    correlation = np.corrcoef(expected.ravel(), model.explain(X_explained).values.ravel())[0, 1]

    X_timed = X.sample(TIMED_ROW_COUNT, replace=True, random_state=0)
    explain_seconds = min(time_call(model.explain, X_timed) for _ in range(REPEAT_COUNT))
    predict_seconds = min(time_call(predict, X_timed) for _ in range(REPEAT_COUNT))
    return {"correlation": correlation, "times predict's": explain_seconds / predict_seconds}


def main() -> None:
    parser = build_argument_parser(__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+")
    options = parser.parse_args()
    warnings.simplefilter("ignore", cuvee.TableWarning)
    results = pd.DataFrame(
        {table.name: measure_table(table) for table in load_tables(options.directory, options.only)}
    ).T
    print(results.round(3).to_string())


if __name__ == "__main__":
    main()
