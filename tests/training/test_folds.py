import numpy as np

from cuvee.training.folds import TRAIN_ONLY_FOLD, assign_stratified_group_folds


def test_folds_are_stratified_and_every_training_set_has_every_class():
    classes = np.repeat([0, 1, 2, 3], [800, 80, 2, 2])
    groups = np.r_[np.arange(882), 900, 900]  # both rows of class 3 are in one group

    folds = assign_stratified_group_folds(groups, classes, 8, np.random.default_rng(0), is_classification=True)

    assert np.bincount(folds[classes == 1]).tolist() == [10] * 8
    assert len(set(folds[classes == 2])) == 2
    assert folds[classes == 3].tolist() == [TRAIN_ONLY_FOLD, TRAIN_ONLY_FOLD]
