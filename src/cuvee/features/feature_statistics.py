"""The features' training distributions, for drift tests and for drawing the background data of explanations."""

from dataclasses import dataclass

from cuvee.utils.arrays import Float64Array
from cuvee.utils.invariants import check_finite, check_invariant, check_range, check_shape

_MIN_QUANTILE_COUNT = 5
_MAX_QUANTILE_COUNT = 41
_MAX_TOTAL_QUANTILE_COUNT = 40_000  # over all features
_MIN_ROWS_PER_QUANTILE = 4


@dataclass(frozen=True)
class FeatureStatistics:
    """The marginal distribution of each feature and each categorical column in the training rows."""

    row_count: int
    quantiles: Float64Array
    """Shape (features, quantiles), at evenly spaced probabilities from the minimum to the maximum."""
    cumulative_fractions: Float64Array
    """Shape (features, quantiles): the fraction of the non-missing values that do not exceed each quantile."""
    missing_fractions: Float64Array
    """Shape (features,)."""
    category_fractions: list[Float64Array]
    """For each category encoder, the fraction of rows in each category, followed by that in the rare ones."""

    def validate(self, feature_count: int, category_counts: list[int]) -> None:
        """Raise ValueError if the statistics that were loaded from a file are inconsistent with the encoder."""
        check_invariant(self.row_count > 0, f"feature_statistics.row_count is {self.row_count}; expected 1 or more")
        check_shape("feature_statistics.quantiles", self.quantiles, (feature_count, "quantile_count"))
        check_invariant(
            self.quantiles.shape[1] > 1,
            f"feature_statistics.quantiles has shape {self.quantiles.shape}; expected 2 or more columns",
        )
        check_finite("feature_statistics.quantiles", self.quantiles)
        _check_fractions("feature_statistics.cumulative_fractions", self.cumulative_fractions, self.quantiles.shape)
        _check_fractions("feature_statistics.missing_fractions", self.missing_fractions, (feature_count,))

        array_count = len(self.category_fractions)
        check_invariant(
            array_count == len(category_counts),
            f"feature_statistics.category_fractions has {array_count} arrays; expected {len(category_counts)}",
        )
        for index, fractions in enumerate(self.category_fractions):
            name = f"feature_statistics.category_fractions[{index}]"
            _check_fractions(name, fractions, (category_counts[index] + 1,))
            check_invariant(fractions.any(), f"{name} is all zeros; expected a positive fraction")


def _check_fractions(name: str, fractions: Float64Array, expected_shape: tuple[int, ...]) -> None:
    check_shape(name, fractions, expected_shape)
    check_range(name, fractions, 0, 1)


def choose_quantile_count(row_count: int, feature_count: int) -> int:
    """Return how many quantiles to store for each feature, which is fewer for a short or a wide table."""
    max_for_rows = row_count // _MIN_ROWS_PER_QUANTILE
    max_for_features = _MAX_TOTAL_QUANTILE_COUNT // max(feature_count, 1)
    return max(min(_MAX_QUANTILE_COUNT, max_for_rows, max_for_features), _MIN_QUANTILE_COUNT)
