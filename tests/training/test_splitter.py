"""Groups, duplicates and times stay on one side of every validation fold and test split."""

import numpy as np
import pytest

from cuvee import CuveeError
from cuvee.data.schema.inference import infer_table
from cuvee.training.splitter import FOLD_COUNT, Splitter

ROW_COUNT = 600
ROW_INDICES = np.arange(ROW_COUNT)
SHUFFLED_INDICES = np.random.default_rng(0).permutation(ROW_COUNT)


def make_splitter(duplicate_codes=ROW_INDICES, groups=None, times=None):
    """Return a splitter for a table whose rows are equal exactly where `duplicate_codes` are."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(len(duplicate_codes), 3))[duplicate_codes]
    strata = rng.normal(size=len(duplicate_codes))
    return Splitter(infer_table(X), strata, is_classification=False, groups=groups, times=times)


def get_validation_masks(splitter):
    return splitter.assign_folds(np.random.default_rng(0)).get_validation_masks()


CLUSTERINGS = pytest.mark.parametrize(
    ("arguments", "cluster_codes"),
    [
        pytest.param({"groups": SHUFFLED_INDICES // 5}, SHUFFLED_INDICES // 5, id="groups"),
        pytest.param({"duplicate_codes": SHUFFLED_INDICES // 3}, SHUFFLED_INDICES // 3, id="duplicates"),
        # Each pair of groups of three rows is linked by one pair of duplicates.
        pytest.param({"duplicate_codes": ROW_INDICES // 2, "groups": ROW_INDICES // 3}, ROW_INDICES // 6, id="both"),
    ],
)


@CLUSTERINGS
def test_validation_folds_partition_the_rows_and_split_no_cluster(arguments, cluster_codes):
    masks = get_validation_masks(make_splitter(**arguments))
    assert len(masks) == FOLD_COUNT
    np.testing.assert_array_equal(np.sum(masks, axis=0), 1)
    for mask in masks:
        assert set(cluster_codes[mask]).isdisjoint(cluster_codes[~mask])
        assert mask.sum() == pytest.approx(ROW_COUNT / FOLD_COUNT, abs=6)


@CLUSTERINGS
@pytest.mark.parametrize(("fold_count", "expected_count"), [(None, 5), (3, 3)])
def test_test_splits_partition_the_rows_and_split_no_cluster(arguments, cluster_codes, fold_count, expected_count):
    splits = make_splitter(**arguments).split_train_test(fold_count, 0)
    assert len(splits) == expected_count
    np.testing.assert_array_equal(np.sort(np.concatenate([split.test_indices for split in splits])), ROW_INDICES)
    for train_indices, test_indices in splits:
        np.testing.assert_array_equal(train_indices, np.setdiff1d(ROW_INDICES, test_indices))
        assert set(cluster_codes[train_indices]).isdisjoint(cluster_codes[test_indices])


def test_large_table_has_one_test_split_of_a_fifth_of_the_rows():
    (split,) = make_splitter(np.arange(1000)).split_train_test(None, 0)
    assert len(split.train_indices) == 800
    assert len(split.test_indices) == 200


def test_temporal_validation_fold_is_the_latest_rows():
    times = SHUFFLED_INDICES // 6
    folds = make_splitter(times=times).assign_folds(np.random.default_rng(0))
    (mask,) = folds.get_validation_masks()
    np.testing.assert_array_equal(mask, times >= 85)
    assert not folds.reuses_fold_models
    assert (np.diff(folds.period_indices[np.argsort(times)]) >= 0).all()


@pytest.mark.parametrize("argument", ["duplicate_codes", "groups"])
def test_temporal_validation_fold_omits_late_rows_that_depend_on_earlier_ones(argument):
    codes = ROW_INDICES.copy()
    codes[-20:] = codes[:20]
    (mask,) = get_validation_masks(make_splitter(times=ROW_INDICES, **{argument: codes}))
    np.testing.assert_array_equal(np.flatnonzero(mask), np.arange(510, 580))


def test_temporal_validation_fold_retains_dependent_rows_if_no_other_is_late():
    (mask,) = get_validation_masks(make_splitter(groups=ROW_INDICES % 10, times=ROW_INDICES))
    np.testing.assert_array_equal(np.flatnonzero(mask), np.arange(510, 600))


@pytest.mark.parametrize(("fold_count", "boundaries"), [(None, [80, 100]), (5, [50, 60, 70, 80, 90, 100])])
def test_temporal_test_splits_train_on_all_earlier_rows(fold_count, boundaries):
    times = SHUFFLED_INDICES // 6
    splits = make_splitter(times=times).split_train_test(fold_count, 0)
    for split, start, stop in zip(splits, boundaries[:-1], boundaries[1:], strict=True):
        np.testing.assert_array_equal(split.train_indices, np.flatnonzero(times < start))
        np.testing.assert_array_equal(split.test_indices, np.flatnonzero((start <= times) & (times < stop)))


def test_temporal_test_split_does_not_train_on_a_tested_group():
    (split,) = make_splitter(groups=ROW_INDICES // 50, times=ROW_INDICES).split_train_test(None, 0)
    np.testing.assert_array_equal(split.train_indices, np.arange(450))
    np.testing.assert_array_equal(split.test_indices, np.arange(480, 600))


def test_single_group_cannot_be_assigned_to_folds():
    with pytest.raises(CuveeError, match="one group"):
        get_validation_masks(make_splitter(groups=np.zeros(ROW_COUNT, np.int64)))


def test_more_test_folds_than_groups_raises():
    with pytest.raises(CuveeError, match="4 folds"):
        make_splitter(groups=ROW_INDICES % 3).split_train_test(4, 0)


def test_temporal_test_split_raises_if_every_group_is_tested():
    with pytest.raises(CuveeError, match="Every group"):
        make_splitter(groups=ROW_INDICES % 10, times=ROW_INDICES).split_train_test(None, 0)
