"""The GBDT hyperparameters, and their defaults for each effort and table size. docs/blend.md gives the reasons."""

from dataclasses import dataclass, fields, replace

import numpy as np

from cuvee.errors import CuveeError
from cuvee.training.learners.presets import select_by_row_count

# Both bounds are inclusive.
_VALID_RANGES = {
    "depth": (1, 10),
    "trees": (1, 100_000),
    "learning_rate": (1e-4, 1),
    "l2": (1e-3, 1e9),
    "smoothing": (0, 1),
    "noise": (0, 1e6),
    "row_share": (1e-3, 10),
    "column_share": (1e-3, 1),
    "cuts": (1, 255),
    "orders": (0, 8),
    "fold_models": (1, 64),
}


@dataclass(frozen=True)
class GBDTHyperparameters:
    """The hyperparameters of one GBDT candidate. The field names are keys of `recipes`, so they must not change."""

    depth: int = 6
    trees: int = 1000
    """The maximum number of trees, before early stopping."""
    learning_rate: float = 0.08
    l2: float = 1.5
    smoothing: float = 0.0
    """The fraction of its parent's value that a node's value is shrunk toward."""
    noise: float = 0.2
    """The scale of the noise that is added to each split's gain, in units of a leaf's gain on random targets."""
    row_share: float = 0.5
    """The fraction of the rows that is sampled to choose a tree's splits."""
    column_share: float = 0.5
    """The fraction of the features that is sampled to choose a tree's splits."""
    cuts: int = 63
    """The maximum number of split thresholds for one feature."""
    orders: int = 2
    """The number of random orderings of each column's categories, in addition to their orderings by the target."""
    fold_models: int = 8
    """The number of fold models, if the time limit allows."""

    def __post_init__(self) -> None:
        for field in fields(self):
            minimum, maximum = _VALID_RANGES[field.name]
            value = getattr(self, field.name)
            has_valid_type = field.type is not int or isinstance(value, int | np.integer)
            if not (minimum <= value <= maximum and has_valid_type):
                expected = "a whole number" if field.type is int else "a number"
                raise CuveeError(
                    f"In a recipe for trees, {field.name} must be {expected} from {minimum} to {maximum}, not {value}."
                )


def build_gbdt_presets(effort: str, row_count: int) -> list[GBDTHyperparameters]:
    """Return the hyperparameters of the default candidates, the required one first."""
    base = GBDTHyperparameters(
        depth=7 if row_count > 8000 else 6,
        cuts=select_by_row_count(row_count, {0: 63, 4000: 127}),
        fold_models=select_by_row_count(row_count, {0: 8, 5000: 4, 60_000: 2}),
    )
    if effort == "fast":
        fold_count = select_by_row_count(row_count, {0: 4, 2000: 2})
        return [replace(base, depth=6, trees=80, learning_rate=0.22, cuts=31, fold_models=fold_count)]
    if effort == "default":
        learning_rate = _compute_learning_rate(row_count, minimum=0.19, increase_per_decade=0.12)
        return [replace(base, trees=200, learning_rate=learning_rate, l2=3.0)]

    learning_rate = _compute_learning_rate(row_count, minimum=0.042, increase_per_decade=0.027)
    best = replace(base, trees=2000, learning_rate=learning_rate, fold_models=8)
    fine = replace(best, cuts=255, row_share=1.0)
    deep = replace(best, depth=10, trees=600, learning_rate=0.06, smoothing=0.9, cuts=31, noise=0.0)
    shallow = replace(best, depth=4, cuts=255, learning_rate=0.08, l2=1.0, column_share=0.8)
    coarse = replace(best, cuts=15, row_share=0.25, column_share=0.3, smoothing=0.7, orders=3)
    return [fine, deep, shallow, coarse]


def _compute_learning_rate(row_count: int, *, minimum: float, increase_per_decade: float) -> float:
    """Return `minimum` plus `increase_per_decade` per factor of 10 above 1,000 rows, for up to 1.5 decades."""
    decade_count = float(np.clip(np.log10(row_count / 1000), 0, 1.5))
    return round(minimum + increase_per_decade * decade_count, 3)
