"""Fitting a `TableEncoder` to training rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from cuvee.data.column import NumericColumn, StringColumn
from cuvee.data.schema.base import ColumnType, IgnoredColumn, TermMatrixType
from cuvee.data.schema.schema import Table
from cuvee.data.schema.text.text_type import TextType
from cuvee.engine.data import ArrayDataset
from cuvee.features.category_encoder import CategoryEncoder, fit_category_encoder
from cuvee.features.encoder import FeatureLocation, TableEncoder
from cuvee.features.feature_statistics import FeatureStatistics, choose_quantile_count
from cuvee.features.scaling import FeatureSummary, summarize_feature
from cuvee.features.transformers.base import Feature, FeatureTransformer, FeatureValues, FitContext
from cuvee.features.transformers.inputs import TableInputs
from cuvee.features.transformers.registry import propose_default_transformers
from cuvee.features.transformers.term_projection import TermProjection
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.limits import MAX_MAGNITUDE, make_infinite_value_error

IGNORED_UNINFORMATIVE_TERMS = IgnoredColumn("nothing that its cells share says anything of the target")
IGNORED_IDENTIFIER = IgnoredColumn("its values resemble identifiers, and say nothing of the target")
_IGNORED_EMPTY = IgnoredColumn("every cell is missing")
_IGNORED_CONSTANT = IgnoredColumn("hardly any row differs from the others")
_IGNORED_WITHOUT_CYCLE = IgnoredColumn("a trend would mislead the forecast, and the dates span no cycle")
_UNSEEN_TEXT_FRACTION = 0.1

SummaryCache: TypeAlias = dict[tuple[Feature, int], FeatureSummary]
"""Summaries by feature and quantile count, which fits with the same rows and `max_bin_count` can share."""


@dataclass(frozen=True)
class EncoderConfig:
    """The choices that `fit_encoder` does not make itself."""

    max_bin_count: int
    term_projections: Sequence[TermProjection] = ()
    """With their training values. The table's schema must have their columns' fitted terms."""
    engineered_features: Sequence[FeatureTransformer] = ()
    categorical_numeric_columns: Collection[str] = ()
    """Numeric columns that are encoded as categories as well."""
    monotonic_columns: Collection[str] = ()
    min_category_counts: Mapping[str, int] = field(default_factory=dict)
    """The rows that a category needs to be retained, for the columns that have their own minimum."""
    drop_date_trend: bool = False


def fit_encoder(
    table: Table,
    targets: Float64Array,
    weights: Float64Array,
    folds: NDArray[np.integer],
    config: EncoderConfig,
    summary_cache: SummaryCache | None = None,
) -> tuple[TableEncoder, ArrayDataset]:
    """Fit an encoder, and return it with the encoded training rows. Its schema ignores the columns with no input.

    `targets`, `weights` and `folds` are those of `FitContext`.
    """
    table = _ignore_empty_columns(table)
    category_encoders = _fit_category_encoders(table, config)
    context = FitContext(
        table=table,
        inputs=TableInputs(table, category_encoders),
        targets=targets,
        weights=weights,
        folds=folds,
        category_encoders=category_encoders,
        min_category_counts=config.min_category_counts,
        monotonic_columns=config.monotonic_columns,
        drop_date_trend=config.drop_date_trend,
    )
    proposals = [*config.term_projections, *propose_default_transformers(context), *config.engineered_features]
    fitted = [result for proposal in proposals if (result := proposal.fit_transform(context)) is not None]

    quantile_count = choose_quantile_count(len(table), sum(len(values) for _, values in fitted))
    summaries = _summarize_outputs(fitted, config.max_bin_count, quantile_count, summary_cache)
    locations = [location for location, summary in summaries.items() if not summary.is_constant]
    locations.sort(key=lambda location: not summaries[location].bin_count)
    feature_summaries = [summaries[location] for location in locations]

    used_columns = set(category_encoders)
    for location in locations:
        used_columns.update(fitted[location.transformer_index][0].source_columns)
    retained_indices = [
        index for index, (transformer, _) in enumerate(fitted) if used_columns.issuperset(transformer.source_columns)
    ]
    new_indices = {old_index: new_index for new_index, old_index in enumerate(retained_indices)}

    bin_edges, bin_counts = _stack_bin_edges(feature_summaries)
    encoder = TableEncoder(
        schema=table.schema.replace_columns(_finalize_column_types(context, used_columns)),
        transformers=[fitted[index][0] for index in retained_indices],
        feature_locations=[FeatureLocation(new_indices[index], output_index) for index, output_index in locations],
        ranges=np.array([summary.range for summary in feature_summaries]).reshape(-1, 4),
        bin_edges=bin_edges,
        bin_counts=bin_counts,
        missing_indicator_indices=np.flatnonzero([summary.missing_fraction for summary in feature_summaries]),
        category_encoders=list(category_encoders.values()),
        feature_statistics=_build_feature_statistics(context, feature_summaries, quantile_count),
    )
    data = encoder.transform(table, {new_index: fitted[index][1] for index, new_index in new_indices.items()})
    _mask_text_categories(encoder, data)
    return encoder, data


def _ignore_empty_columns(table: Table) -> Table:
    """Ignore the numeric columns that have no value, and raise CuveeError for one with an infinite value."""
    empty_columns = {}
    for name, column in table.columns.items():
        if isinstance(column, NumericColumn) and not isinstance(table.schema.column_types[name], TermMatrixType):
            max_magnitude = float(np.fmax.reduce(np.abs(column.values)))
            if np.isnan(max_magnitude):
                empty_columns[name] = _IGNORED_EMPTY
            elif max_magnitude > MAX_MAGNITUDE:
                raise make_infinite_value_error(name)
    return table.with_schema(table.schema.replace_columns(empty_columns)) if empty_columns else table


def _fit_category_encoders(table: Table, config: EncoderConfig) -> dict[str, CategoryEncoder]:
    category_encoders = {}
    for name, column in table.columns.items():
        if isinstance(column, StringColumn) or name in config.categorical_numeric_columns:
            column_type = table.schema.column_types[name]
            normalization = column_type.normalization if isinstance(column_type, TextType) else None
            category_encoder = fit_category_encoder(name, column, normalization, config.min_category_counts.get(name))
            if category_encoder is not None:
                category_encoders[name] = category_encoder
    return category_encoders


def _summarize_outputs(
    fitted: Sequence[tuple[FeatureTransformer, FeatureValues]],
    max_bin_count: int,
    quantile_count: int,
    cache: SummaryCache | None,
) -> dict[FeatureLocation, FeatureSummary]:
    """Summarize the training values of every output of the fitted transformers."""
    cache = {} if cache is None else cache
    summaries = {}
    for transformer_index, (transformer, values) in enumerate(fitted):
        for output_index, feature in enumerate(transformer.features):
            summary = cache.get((feature, quantile_count))
            if summary is None:
                bin_count = max_bin_count if feature.is_binned else 1
                summary = summarize_feature(values[output_index], bin_count, quantile_count)
            if feature.has_training_range:  # a column's own values are the same in every fit
                cache[feature, quantile_count] = summary
            summaries[FeatureLocation(transformer_index, output_index)] = summary
    return summaries


def _stack_bin_edges(summaries: Sequence[FeatureSummary]) -> tuple[Float64Array, IndexArray]:
    """Return the edges of the binned features, padded with zeros, and their bin counts."""
    binned = [summary for summary in summaries if summary.bin_count]
    bin_counts = np.array([summary.bin_count for summary in binned], np.int64)
    bin_edges = np.zeros((len(binned), bin_counts.max(initial=0) + 1))
    for edges, summary in zip(bin_edges, binned, strict=True):
        edges[: len(summary.bin_edges)] = summary.bin_edges
    return bin_edges, bin_counts


def _finalize_column_types(context: FitContext, used_columns: set[str]) -> dict[str, ColumnType | IgnoredColumn]:
    """Return the schema's changes: each encoded column's categories, and why each unused column is ignored."""
    changes: dict[str, ColumnType | IgnoredColumn] = {}
    for name, column_type in context.table.schema.column_types.items():
        if name in context.category_encoders:
            changes[name] = column_type.with_categories(context.category_encoders[name].categories)
        elif name in used_columns:
            continue
        elif isinstance(column_type, TermMatrixType):
            changes[name] = IGNORED_UNINFORMATIVE_TERMS
        elif name in context.min_category_counts:
            changes[name] = IGNORED_IDENTIFIER
        elif context.drop_date_trend and column_type.name == "date":
            changes[name] = _IGNORED_WITHOUT_CYCLE
        else:
            changes[name] = _IGNORED_CONSTANT
    return changes


def _build_feature_statistics(
    context: FitContext, summaries: Sequence[FeatureSummary], quantile_count: int
) -> FeatureStatistics:
    row_count = len(context.table)
    category_fractions = [
        np.bincount(context.inputs.get_category_codes(name), minlength=len(category_encoder.categories) + 1) / row_count
        for name, category_encoder in context.category_encoders.items()
    ]
    return FeatureStatistics(
        row_count=row_count,
        quantiles=np.array([summary.quantiles for summary in summaries]).reshape(-1, quantile_count),
        cumulative_fractions=np.array([summary.cumulative_fractions for summary in summaries]).reshape(
            -1, quantile_count
        ),
        missing_fractions=np.array([summary.missing_fraction for summary in summaries]),
        category_fractions=category_fractions,
    )


def _mask_text_categories(encoder: TableEncoder, data: ArrayDataset) -> None:
    """Mark some training rows of each text column as an unseen category, in place.

    Members then learn to fall back on the term features, which is what a misspelled value needs.
    """
    if data.sparse is None:
        return
    projected_columns = {projection.column for projection in encoder.find_transformers(TermProjection)}
    one_hot_indices = data.sparse.column_indices.reshape(len(data), -1)
    for index, category_encoder in enumerate(encoder.category_encoders):
        if category_encoder.column in projected_columns:
            masked_fraction = _UNSEEN_TEXT_FRACTION - category_encoder.rare_fraction
            is_masked = np.random.default_rng(index).random(len(data)) < masked_fraction
            one_hot_indices[is_masked, index] = encoder.category_offsets[index + 1] - 1
