"""Observing how a column is coerced to the type that it had in training."""

import numpy as np
import pandas as pd

from tests.support.models import capture_messages, make_regressor

AGES = [str(age) for age in range(18, 90)]
LONG_INTEGERS = ["1234567890123456781", "1234567890123456782", "5234567890123456789"]  # beyond float64's precision


def coerce_values(training_values, new_values):
    """Fit a model to `training_values`, and return `new_values` as it coerces them and the text of its warnings.

    Return None and the error message if the model rejects `new_values`.
    """
    model = make_regressor(effort="fast").fit({"c": training_values}, np.arange(len(training_values)))
    table, messages = capture_messages(lambda: model.ensemble_.schema.coerce_table({"c": new_values}))
    if table is None:
        return None, messages
    column = table.columns["c"]
    if hasattr(column, "values"):
        return column.values.tolist(), messages
    return [column.categories[code] for code in column.codes], messages


def assert_coerced(training_values, new_values, expected_values, expected_message):
    """Check the result of `coerce_values`. An empty `expected_message` requires that there is no message."""
    values, messages = coerce_values(training_values, new_values)
    np.testing.assert_equal(values, expected_values)
    assert expected_message in messages
    assert bool(messages) == bool(expected_message)


def to_timestamps(*datetimes):
    """Return the seconds since 1970 of each of the strings `datetimes`, which are in UTC."""
    return [pd.Timestamp(text).timestamp() for text in datetimes]
