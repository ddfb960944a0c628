"""Synthetic problems for the tests of evaluation and of the fit workflow."""

from typing import NamedTuple

import numpy as np
import pandas as pd

import cuvee

TRAIN = slice(2000)
TEST = slice(2000, None)
TEST_ROW_COUNT = 1000


class Prices(NamedTuple):
    """3,000 rows, which `TRAIN` and `TEST` split."""

    X: np.ndarray
    prices: np.ndarray  # log-linear in X, with log-normal noise of sigma 0.5
    is_bad: np.ndarray  # logistic in the first column; true in about 7% of rows

    @property
    def labels(self):
        return np.where(self.is_bad, "bad", "good")


def make_prices(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(3000, 4))
    log_prices = 4 + X[:, 0] + 0.5 * X[:, 1] + 0.5 * rng.normal(size=3000)
    is_bad = X[:, 0] + rng.logistic(size=3000) > 3
    return Prices(X, np.exp(log_prices), is_bad)


def make_loans(rng, row_count):
    """Return features and labels. "bad" is the minority class, and is less rare in a table of under 100 rows."""
    X = pd.DataFrame({"rate": rng.normal(size=row_count), "region": rng.choice(list("NSEW"), row_count)})
    cutoff = 3 if row_count >= 100 else 1
    is_bad = 1.5 * X.rate + rng.logistic(size=row_count) > cutoff
    return X, np.where(is_bad, "bad", "good")


def make_loan_table(rng, row_count):
    """Return a table with an identifier, a group column and the target y, whose class "=bad" resembles a formula."""
    table = pd.DataFrame(
        {
            "id": np.arange(row_count) + 1,
            "rate": rng.normal(size=row_count).round(3),
            "firm": rng.integers(20, size=row_count),
            "region": rng.choice(list("NSEW"), row_count),
        }
    )
    is_bad = table.rate + rng.logistic(size=row_count) > 1
    return table.assign(y=np.where(is_bad, "=bad", "good"))


def fit_and_evaluate(model, X, y, train_row_count=300, **options):
    """Fit `model` on the first `train_row_count` rows, and return its report on the remaining rows."""
    model.fit(X[:train_row_count], y[:train_row_count])
    return cuvee.evaluate(model, X[train_row_count:], y[train_row_count:], **options)
