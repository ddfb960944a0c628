"""The train-test splits of `cuvee fit`."""

from dataclasses import dataclass

import numpy as np

from cuvee.data.column import NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.training.folds import is_nearly_monotonic
from cuvee.training.splitter import DEFAULT_TEST_FOLD_COUNT, Splitter, TrainTestSplit


@dataclass(frozen=True)
class TrainTestSplits:
    """The splits, and the phrase that describes them in a report."""

    index_pairs: list[TrainTestSplit]
    description: str


def find_ordered_date_column(features: Table) -> str | None:
    """Return the first date column that is mostly non-missing, and by which the rows are nearly sorted."""
    for name, column in features.columns.items():
        if isinstance(column, NumericColumn) and column.is_date:
            times = column.values[~np.isnan(column.values)]
            if (
                len(times) > len(column) / 2
                and is_nearly_monotonic(times)
                and len(np.unique(times)) >= DEFAULT_TEST_FOLD_COUNT
            ):
                return name
    return None


def build_splits(splitter: Splitter, time_column: str | None, fold_count: int | None, seed: int) -> TrainTestSplits:
    """Split the rows for testing, and describe the splits for the report."""
    splits = splitter.split_train_test(fold_count, seed)
    test_fraction = len(splits[0].test_indices) / len(splitter.table)
    clusters = f"with {splitter.describe_clusters()} kept together"
    if time_column is not None and fold_count:
        periods = f"in {len(splits)} stretches, each predicted from the rows before it"
        description = f"the latest half by {time_column!r}, {periods}"
    elif time_column is not None:
        description = f"the latest {test_fraction:.0%} by {time_column!r}"
    elif len(splits) > 1:
        description = f"{len(splits)}-fold cross-validation, {clusters}"
    else:
        description = f"a random {test_fraction:.0%} held out, {clusters}"
    return TrainTestSplits(splits, description)
