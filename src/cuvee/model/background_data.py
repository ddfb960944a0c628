"""Synthetic rows drawn from an encoder's feature statistics, since a model stores no training row."""

import numpy as np

from cuvee.data.column import Column, NumericColumn, StringColumn
from cuvee.data.schema.base import TermMatrixType
from cuvee.data.schema.date.calendar_features import SECONDS_PER_DAY, compute_typical_date
from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.engine.ops.encoding import RANGE_CENTER
from cuvee.features.encoder import TableEncoder
from cuvee.features.transformers.column_feature import ColumnFeature
from cuvee.utils.arrays import Float64Array

_DAYS_IN_FOUR_YEARS = 1461
_SECONDS_PER_HOUR = 3600
_MAX_QUANTILE_COUNT_WITH_EXTREMES = 20
_UNSEEN_CATEGORY = "\0"


def generate_background_data(encoder: TableEncoder, row_count: int) -> tuple[Table, ArrayDataset]:
    """Return an even number of rows, as a table and encoded, with each column drawn from its own distribution.

    Without feature statistics, as in format 1, every row has the median or the most frequent category.
    """
    rng = np.random.default_rng(0)
    samples = [_sample_feature(encoder, index, row_count, rng) for index in range(len(encoder.features))]
    samples_by_column: dict[str, dict[str, Float64Array]] = {name: {} for name in encoder.schema.column_types}
    for transformer, feature_indices in encoder.find_selected_outputs(ColumnFeature):
        samples_by_column[transformer.column][transformer.name] = samples[feature_indices[0]]

    columns: dict[str, Column] = {}
    for name, column_type in encoder.schema.column_types.items():
        if isinstance(column_type, TermMatrixType):
            columns[name] = column_type.make_empty_column(encoder.schema.column_count)[np.zeros(row_count, np.int64)]
        elif column_type.name == "date":
            columns[name] = NumericColumn(_sample_dates(encoder, samples_by_column[name], row_count, rng), True)
        else:
            columns[name] = NumericColumn(samples_by_column[name].get("value", np.full(row_count, np.nan)))
    statistics = encoder.feature_statistics
    for index, (name, category_encoder) in enumerate(encoder.category_encoders_by_column.items()):
        if not encoder.schema.column_types[name].all_feature_names:
            cumulative = np.ones(1) if statistics is None else statistics.category_fractions[index].cumsum()
            codes = cumulative.searchsorted(_draw_quantile_levels(row_count, rng) * cumulative[-1])
            columns[name] = StringColumn.from_codes([*category_encoder.categories, _UNSEEN_CATEGORY], codes)

    sampled_outputs = {}
    for transformer_index, feature_indices in encoder.selected_outputs.items():
        if encoder.transformers[transformer_index].reads_strings:
            values = np.zeros((len(encoder.transformers[transformer_index].features), row_count))
            for output_index, feature_index in feature_indices.items():
                values[output_index] = samples[feature_index]
            sampled_outputs[transformer_index] = values
    table = Table(columns, row_count, encoder.schema)
    return table, encoder.transform(table, sampled_outputs)


def _draw_quantile_levels(row_count: int, rng: np.random.Generator) -> Float64Array:
    """Draw stratified, antithetic values in (0, 1), so that few rows balance each column and each pair of columns."""
    pair_count = row_count // 2
    levels = (rng.permutation(pair_count) + 0.5) / row_count
    levels = np.where(rng.random(pair_count) < 0.5, levels, 1 - levels)
    return np.stack([levels, 1 - levels], axis=1).ravel()


def _sample_feature(
    encoder: TableEncoder, feature_index: int, row_count: int, rng: np.random.Generator
) -> Float64Array:
    """Draw unscaled values of one feature from its training quantiles, missing ones included."""
    statistics = encoder.feature_statistics
    if statistics is None:
        return np.full(row_count, encoder.ranges[feature_index, RANGE_CENTER])
    quantiles = statistics.quantiles[feature_index]
    last_index = len(quantiles) - 1
    indices = np.round(_draw_quantile_levels(row_count, rng) * last_index).astype(np.int64)
    if len(quantiles) > _MAX_QUANTILE_COUNT_WITH_EXTREMES:
        # The minimum and the maximum stand for half a step each, and may be outliers.
        indices = indices.clip(1, last_index - 1)
    is_missing = _draw_quantile_levels(row_count, rng) < statistics.missing_fractions[feature_index]
    return np.where(is_missing, np.nan, quantiles[indices])


def _sample_dates(
    encoder: TableEncoder, samples: dict[str, Float64Array], row_count: int, rng: np.random.Generator
) -> Float64Array:
    """Return dates in seconds since 1970 that agree with the `samples` of a date column's features."""
    if encoder.feature_statistics is None:
        return np.full(row_count, compute_typical_date({name: values[0] for name, values in samples.items()}))
    if "trend" in samples:
        days = samples["trend"] // SECONDS_PER_DAY + rng.integers(-3, 4, row_count)  # any day of the week
    else:
        days = _draw_quantile_levels(row_count, rng) * _DAYS_IN_FOUR_YEARS // 1
    return np.asarray(days * SECONDS_PER_DAY + samples.get("hour", 0) * _SECONDS_PER_HOUR)
