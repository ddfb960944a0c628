"""A synthetic table with every type of column, and a target of every type."""

import datetime

import numpy as np
import polars as pl

ROW_COUNT = 400


def make_shops(seed):
    """Return the features and the targets, each with `ROW_COUNT` rows."""
    rng = np.random.default_rng(seed)
    first_date = datetime.date(2020, 1, 1)
    shops = pl.DataFrame(
        {
            "name": [f"shop {row}" for row in range(ROW_COUNT)],
            "area": pl.Series(rng.uniform(1, 9, ROW_COUNT).round(4)).scatter(range(5, ROW_COUNT, 23), None),
            "staff": rng.integers(1, 30, ROW_COUNT),
            "kind": rng.choice(["bakery", "café", "None"], ROW_COUNT),
            "zip": [f"{code:05}" for code in rng.integers(40, size=ROW_COUNT)],
            "is_open": rng.random(ROW_COUNT) < 0.5,
            "since": [first_date + datetime.timedelta(int(days)) for days in rng.integers(900, size=ROW_COUNT)],
        }
    )
    signal = (shops["area"].fill_null(5) - 4) ** 2 + shops["staff"] / 3 + 4 * (shops["kind"] == "café").cast(int)
    sales = (signal + rng.uniform(0, 2, ROW_COUNT)).round(2)
    targets = pl.DataFrame(
        {
            "sales": sales,
            "grade": np.digitize(sales, [6, 10, 15, 22]),
            "level": np.array(["low", "mid", "high"])[np.digitize(sales, [9, 17])],
            "is_busy": sales > 15,
            "is_large": shops["staff"] + rng.normal(0, 3, ROW_COUNT) > 15,
        }
    )
    return shops, targets


SHOPS, TARGETS = make_shops(seed=0)
