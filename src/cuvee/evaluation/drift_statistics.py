"""Two-sample tests of a table's columns against the training statistics that a model stores."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from scipy.special import chdtrc, xlogy

from cuvee.data.column import Column, NumericColumn
from cuvee.data.schema.schema import Table
from cuvee.evaluation.formatting import format_percent, format_rounded, truncate_label
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.encoder import TableEncoder
from cuvee.features.feature_statistics import FeatureStatistics
from cuvee.utils.arrays import Float64Array

# An effect size is the absolute change in a fraction of the rows.
_DEFAULT_MIN_EFFECT_SIZE = 0.1
_MIN_TEXT_EFFECT_SIZE = 0.2
# A smaller change counts if a rare subset, such as the tail of a mostly zero column, grows by this factor.
_MIN_GROWTH_FACTOR = 4.0
_MIN_GROWTH_EFFECT_SIZE = 0.01

_MAX_CATEGORY_COUNT = 30
_MIN_CATEGORY_ROW_COUNT = 10  # in training
_FLOAT32_TOLERANCE = 1e-6


@dataclass(frozen=True)
class DriftTest:
    """A comparison of the fraction of rows in each of several subsets, between training and the current table."""

    drift_type: Literal["values", "missing", "levels", "new_levels"]
    """Its key in metrics.json, where categories are called levels."""
    description: str
    reference_fractions: Float64Array
    current_fractions: Float64Array
    reference_row_count: float
    current_row_count: float
    min_effect_size: float = _DEFAULT_MIN_EFFECT_SIZE
    plot_values: list[Any] = field(default_factory=list)
    """The quantiles or categories that define the first subsets."""

    @property
    def effect_size(self) -> float:
        return float(np.abs(self.current_fractions - self.reference_fractions).max())

    def compute_p_value(self) -> float:
        """Return the smallest G-test p-value of a subset with a large enough change, Bonferroni-corrected."""
        reference = self.reference_fractions.clip(0, 1)
        current = self.current_fractions
        total_row_count = self.reference_row_count + self.current_row_count
        pooled = (self.reference_row_count * reference + self.current_row_count * current) / total_row_count
        g_statistics = 2 * sum(
            row_count * (xlogy(observed, observed) - xlogy(observed, np.maximum(expected, 1e-300)))
            for row_count, fractions in ((self.reference_row_count, reference), (self.current_row_count, current))
            for observed, expected in ((fractions, pooled), (1 - fractions, 1 - pooled))
        )
        changes = np.abs(current - reference)
        is_large = changes >= self.min_effect_size
        if self.min_effect_size == _DEFAULT_MIN_EFFECT_SIZE:
            has_grown = current > _MIN_GROWTH_FACTOR * reference
            has_complement_grown = 1 - current > _MIN_GROWTH_FACTOR * (1 - reference)
            is_large |= (has_grown | has_complement_grown) & (changes >= _MIN_GROWTH_EFFECT_SIZE)
        p_values = np.where(is_large, chdtrc(1, np.maximum(g_statistics, 0)), 1)
        return float(min(p_values.min() * len(reference), 1))


def build_column_drift_tests(
    encoder: TableEncoder, statistics: FeatureStatistics, table: Table
) -> Iterator[tuple[str, DriftTest]]:
    """Yield (column name, test) pairs for `table`.

    Dates are expected to advance, so only their missing values are tested. Text is tested by its first score.
    """
    tested_names: set[str] = set()
    for index, feature in enumerate(encoder.features):
        name = feature.column
        if name is None:
            continue
        quantiles = statistics.quantiles[index]
        fractions = statistics.cumulative_fractions[index]
        if feature.name == "score 0":
            (scores,) = encoder.compute_raw_features(table, [index])
            test = build_numeric_drift_test(
                scores, quantiles, fractions, statistics.row_count, "The score of its words", _MIN_TEXT_EFFECT_SIZE
            )
            yield name, test
        elif feature.name in encoder.schema.column_types[name].all_feature_names and name not in tested_names:
            tested_names.add(name)
            (values,) = encoder.compute_raw_features(table, [index])
            missing_mask = np.isnan(values)
            yield name, _build_missing_value_test(missing_mask, statistics, index)
            if feature.name == "value" and not missing_mask.all():
                non_missing_count = statistics.row_count * (1 - statistics.missing_fractions[index])
                test = build_numeric_drift_test(
                    values[~missing_mask], quantiles, fractions, non_missing_count, "Its middle 80%"
                )
                yield name, test
    for category_encoder, fractions in zip(encoder.category_encoders, statistics.category_fractions, strict=True):
        column = table.columns[category_encoder.column]
        for test in _build_category_tests(category_encoder, fractions, statistics.row_count, column):
            yield category_encoder.column, test


def _build_missing_value_test(missing_mask: Any, statistics: FeatureStatistics, feature_index: int) -> DriftTest:
    reference = statistics.missing_fractions[feature_index]
    current = float(missing_mask.mean())
    return DriftTest(
        drift_type="missing",
        description=f"{format_percent(current)} of its cells are missing, against {format_percent(reference)}.",
        reference_fractions=np.array([reference]),
        current_fractions=np.array([current]),
        reference_row_count=statistics.row_count,
        current_row_count=len(missing_mask),
    )


def build_numeric_drift_test(
    values: Any,
    quantiles: Float64Array,
    cumulative_fractions: Float64Array,
    reference_row_count: float,
    subject: str,
    min_effect_size: float = _DEFAULT_MIN_EFFECT_SIZE,
) -> DriftTest:
    """Test `values` against the training `quantiles`, at or below which lay `cumulative_fractions` of the rows.

    The subsets are the values up to each quantile, those below the lowest, and those in both tails together.
    `subject` starts the description.
    """
    sorted_values = np.sort(values).astype(np.float64)
    tolerances = np.minimum(_FLOAT32_TOLERANCE * np.abs(quantiles), _FLOAT32_TOLERANCE * np.ptp(quantiles))
    current_cumulative = sorted_values.searchsorted(quantiles + tolerances, "right") / len(sorted_values)
    below_range_fraction = sorted_values.searchsorted(quantiles[0] - tolerances[0]) / len(sorted_values)
    return DriftTest(
        drift_type="values",
        description=_describe_ranges(sorted_values, quantiles, subject),
        reference_fractions=_compute_subset_fractions(cumulative_fractions, 0),
        current_fractions=_compute_subset_fractions(current_cumulative, below_range_fraction).clip(0, 1),
        reference_row_count=reference_row_count,
        current_row_count=len(sorted_values),
        min_effect_size=min_effect_size,
        plot_values=quantiles.tolist(),
    )


def _compute_subset_fractions(cumulative_fractions: Float64Array, below_range_fraction: float) -> Float64Array:
    """Append the fraction below the training range, and the two-tailed fractions of the outer quantiles."""
    tail_count = len(cumulative_fractions) // 4
    two_tailed_fractions = cumulative_fractions[:tail_count] + 1 - cumulative_fractions[::-1][:tail_count]
    return np.asarray(np.r_[cumulative_fractions, below_range_fraction, two_tailed_fractions])


def _describe_ranges(sorted_values: Float64Array, quantiles: Float64Array, subject: str) -> str:
    """Compare the 10th to 90th percentiles or, if those are equal when rounded, the whole ranges."""
    current_range = _format_range(np.quantile(sorted_values, [0.1, 0.9]))
    reference_range = _format_range(np.quantile(quantiles, [0.1, 0.9]))
    if current_range != reference_range:
        return f"{subject} runs from {current_range}, against {reference_range}."
    return f"It runs from {_format_range(sorted_values)}, against {_format_range(quantiles)}."


def _format_range(sorted_values: Float64Array) -> str:
    return f"{format_rounded(sorted_values[0])} to {format_rounded(sorted_values[-1])}"


def _build_category_tests(
    category_encoder: CategoryEncoder, reference_fractions: Float64Array, reference_row_count: int, column: Column
) -> Iterator[DriftTest]:
    """Yield a test for unseen categories, if they exceed the expected fraction, and one for the most frequent.

    `reference_fractions` has an element for each known category, most frequent first, and a last for all others.
    """
    codes = category_encoder.compute_codes(column)
    unseen_code = len(reference_fractions) - 1
    current_fractions = np.bincount(codes, minlength=len(reference_fractions)) / len(codes)
    known_fractions = reference_fractions[:unseen_code]
    known_counts = np.round(known_fractions * reference_row_count)

    # A leave-one-out estimate: without any one of its rows, a category at the minimum count would be unseen too.
    min_retained_count = 3 if category_encoder.normalization else 2
    expected_fraction = reference_fractions[unseen_code] + known_fractions[known_counts <= min_retained_count].sum()
    unseen_fraction = current_fractions[unseen_code]
    if unseen_fraction > expected_fraction:
        example_row = column[np.flatnonzero(codes == unseen_code)[:1]].to_string_column()
        example = truncate_label(example_row.categories[example_row.codes[0]], 30)
        yield DriftTest(
            drift_type="new_levels",
            description=f"{format_percent(unseen_fraction)} of the rows have a new value, such as {example!r}.",
            reference_fractions=np.array([expected_fraction]),
            current_fractions=np.array([unseen_fraction]),
            reference_row_count=reference_row_count,
            current_row_count=len(codes),
        )

    category_count = min(int((known_counts >= _MIN_CATEGORY_ROW_COUNT).sum()), _MAX_CATEGORY_COUNT)
    if category_count and not isinstance(column, NumericColumn):
        categories = [category.strip() for category in category_encoder.categories[:category_count]]
        index = int(np.abs(current_fractions - reference_fractions)[:category_count].argmax())
        yield DriftTest(
            drift_type="levels",
            description=(
                f"{truncate_label(categories[index], 30)!r} is in {format_percent(current_fractions[index])} of the"
                f" rows, against {format_percent(reference_fractions[index])}."
            ),
            reference_fractions=reference_fractions[:category_count],
            current_fractions=current_fractions[:category_count],
            reference_row_count=reference_row_count,
            current_row_count=len(codes),
            plot_values=categories,
        )
