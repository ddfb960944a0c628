"""The rows that an ensemble fit validates on."""

import numpy as np
import pytest

from tests.support.models import make_regressor
from tests.support.training_problems import SINE_ROW_COUNT, make_sine_samples


@pytest.mark.parametrize("dependence", ["duplicates", "groups"])
def test_dependent_rows_are_validated_together(dependence, seed):
    """The target is noise that five rows have in common, so only leakage can lower the loss from 0.5."""
    train, test = make_sine_samples(seed)
    person_indices = np.repeat(np.arange(300), 5)
    y = train.noise[person_indices]
    model = make_regressor(seed)
    if dependence == "duplicates":
        model.fit(np.c_[train.X[person_indices], np.arange(SINE_ROW_COUNT)], y)
    else:
        model.fit(train.X[person_indices] + 1e-3 * test.X, y, groups=person_indices.astype(str))
    assert min(model.history_.validation_loss) > 0.47


def test_time_split_validates_on_the_latest_rows_and_then_trains_on_them(seed):
    train, test = make_sine_samples(seed)
    time = np.arange(SINE_ROW_COUNT)
    X = np.c_[train.X, time]
    y = train.y + np.where(time >= 1400, 3, 0)
    temporal_model = make_regressor(seed, effort="fast").fit(X, y, time=time)
    shuffled_model = make_regressor(seed, effort="fast").fit(X, y)
    assert min(temporal_model.history_.validation_loss) > 5 * min(shuffled_model.history_.validation_loss)

    late_predictions = temporal_model.predict(np.c_[test.X, np.full(SINE_ROW_COUNT, 1490)])
    assert np.mean(late_predictions - test.y) > 1.5


def test_explicit_validation_set_selects_the_epoch(seed):
    train, test = make_sine_samples(seed)
    matching = make_regressor(seed, effort="fast").fit(train.X, train.y, X_val=test.X, y_val=test.y)
    negated = make_regressor(seed, effort="fast").fit(train.X, train.y, X_val=test.X, y_val=-test.y)
    assert negated.history_.chosen_epoch < matching.history_.chosen_epoch / 3
