"""The one place that decides which rows are independent, for validation folds and for test splits."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cuvee.data.schema.schema import Table
from cuvee.errors import CuveeError
from cuvee.training.duplicates import DuplicateGroups, find_duplicates, select_key_columns
from cuvee.training.folds import assign_stratified_group_folds, compute_latest_row_mask, merge_groups
from cuvee.utils.arrays import IndexArray
from cuvee.utils.option_names import format_option

FOLD_COUNT = 8
DEFAULT_TEST_FOLD_COUNT = 5
MIN_SINGLE_SPLIT_ROW_COUNT = 1000
"""With fewer rows, one test fold is too small to score on, so every fold is used."""
_VALIDATION_FRACTION = 0.15  # of the rows, when they are split by time
_TRAINING_PERIOD_COUNT = 6
_MIN_INDEPENDENT_FRACTION = 0.25  # of the latest rows
_BACKTEST_FRACTION = 0.5


@dataclass(frozen=True)
class FoldAssignment:
    """The folds that members, target encodings and text features are validated on."""

    fold_indices: NDArray[np.int8]
    """Each row's fold, or -1 for a row that is never held out."""
    period_indices: IndexArray | None = None
    """If the rows are split by time, each row's period. The last period is fold 0, the only validation fold."""

    @property
    def is_temporal(self) -> bool:
        return self.period_indices is not None

    @property
    def reuses_fold_models(self) -> bool:
        """Whether fold models may join the ensemble. Under a split by time, they have not seen the latest rows."""
        return not self.is_temporal

    def get_validation_masks(self) -> list[NDArray[np.bool_]]:
        """Return a row mask for each validation fold that is neither empty nor all of the rows."""
        fold_count = 1 if self.is_temporal else self.fold_indices.max() + 1
        masks = (self.fold_indices == fold for fold in range(fold_count))
        return [mask for mask in masks if mask.any() and not mask.all()]


class TrainTestSplit(NamedTuple):
    train_indices: IndexArray
    test_indices: IndexArray


@dataclass(frozen=True)
class Splitter:
    """Splits the rows of `table` so that duplicates and groups stay together, and no model predicts its own past."""

    table: Table
    strata: Any
    """Shape (rows,): class indices or numbers, which random folds spread evenly."""
    is_classification: bool
    groups: IndexArray | None = None
    times: Any = None

    @functools.cached_property
    def key_columns(self) -> list[str]:
        """The columns on which duplicates agree."""
        return select_key_columns(self.table)

    @functools.cached_property
    def duplicates(self) -> DuplicateGroups:
        return find_duplicates(self.table, self.key_columns)

    @functools.cached_property
    def unique_row_indices(self) -> IndexArray:
        """The first row of each set of duplicates."""
        return self.duplicates.get_unique_row_indices()

    @functools.cached_property
    def cluster_codes(self) -> IndexArray:
        """A code for each row, shared by the rows that are duplicates or in one group, transitively."""
        duplicate_codes = self.duplicates.group_codes
        return duplicate_codes if self.groups is None else merge_groups(duplicate_codes, self.groups)

    def assign_folds(self, rng: np.random.Generator) -> FoldAssignment:
        """Assign the rows to validation folds."""
        if self.groups is not None and self.groups.min() == self.groups.max():
            raise CuveeError("Every row is in one group, so none can be held out. Expected at least two groups.")
        fold_indices = self._assign_random_folds(FOLD_COUNT, rng).astype(np.int8)
        if self.times is None:
            return FoldAssignment(fold_indices)
        is_validation = compute_latest_row_mask(self.times, _VALIDATION_FRACTION)
        # A late row that has an earlier duplicate or group member is validated on only if too few others remain.
        is_independent = is_validation & ~np.isin(self.cluster_codes, self.cluster_codes[~is_validation])
        if is_independent.sum() >= is_validation.sum() * _MIN_INDEPENDENT_FRACTION:
            is_validation = is_independent
        period_levels = np.arange(1, _TRAINING_PERIOD_COUNT) / _TRAINING_PERIOD_COUNT
        period_indices = np.searchsorted(np.quantile(self.times[~is_validation], period_levels), self.times)
        return FoldAssignment(
            fold_indices=np.where(is_validation, 0, np.maximum(fold_indices, 0) + 1),
            period_indices=np.where(is_validation, _TRAINING_PERIOD_COUNT, period_indices),
        )

    def split_train_test(self, fold_count: int | None, seed: int) -> list[TrainTestSplit]:
        """Return `fold_count` splits or, by default, one with a fifth of the rows (five for a small, untimed table)."""
        if self.times is None:
            return self._split_at_random(fold_count, np.random.default_rng(seed))
        return self._split_by_time(fold_count)

    def _assign_random_folds(self, fold_count: int, rng: np.random.Generator) -> IndexArray:
        return assign_stratified_group_folds(self.cluster_codes, self.strata, fold_count, rng, self.is_classification)

    def _split_at_random(self, fold_count: int | None, rng: np.random.Generator) -> list[TrainTestSplit]:
        fold_indices = self._assign_random_folds(fold_count or DEFAULT_TEST_FOLD_COUNT, rng)
        assigned_count = int(fold_indices.max()) + 1
        required_count = max(fold_count or 0, 2)
        if assigned_count < required_count:
            raise CuveeError(
                f"With {self.describe_clusters()} kept together, there are too few to make {required_count} folds."
                f" Add rows, lower {format_option('cv')}, or give {format_option('test')} a table."
            )
        if not fold_count and len(self.table) >= MIN_SINGLE_SPLIT_ROW_COUNT:
            assigned_count = 1
        return [
            TrainTestSplit(np.flatnonzero(fold_indices != fold), np.flatnonzero(fold_indices == fold))
            for fold in range(assigned_count)
        ]

    def _split_by_time(self, fold_count: int | None) -> list[TrainTestSplit]:
        """Test the latest fifth of the rows, or `fold_count` periods of the latest half, each on the earlier rows."""
        latest_fractions = [1 / DEFAULT_TEST_FOLD_COUNT]
        if fold_count:
            latest_fractions = np.linspace(_BACKTEST_FRACTION, 0, fold_count + 1)[:-1].tolist()
        periods = np.sum([compute_latest_row_mask(self.times, fraction) for fraction in latest_fractions], axis=0)
        splits = []
        for period in np.unique(periods)[1:]:
            is_test = periods == period
            is_train = periods < period
            if self.groups is not None:
                is_train &= ~np.isin(self.groups, self.groups[is_test])
            if not is_train.any():
                raise CuveeError(
                    "Every group has rows among the latest, which leaves none to train on."
                    f" Use {format_option('time')} or {format_option('group')}, not both."
                )
            splits.append(TrainTestSplit(np.flatnonzero(is_train), np.flatnonzero(is_test)))
        return splits

    def describe_clusters(self) -> str:
        """Name what a random split keeps together, for messages."""
        return "repeated rows" if self.groups is None else "groups and repeated rows"
