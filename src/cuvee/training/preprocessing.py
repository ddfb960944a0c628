"""The preprocessing that all candidates share: the folds, the text features and the encoding of the table."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from cuvee.data.column import NumericColumn
from cuvee.data.schema.base import ColumnType, IgnoredColumn, TermMatrixType
from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.features.accents import retain_informative_accents
from cuvee.features.encoder import TableEncoder
from cuvee.features.encoder_fitting import IGNORED_UNINFORMATIVE_TERMS, EncoderConfig, SummaryCache, fit_encoder
from cuvee.features.fingerprints import RowFingerprints, build_table_fingerprints
from cuvee.features.group_effects import standardize_rows
from cuvee.features.identifier_filter import IdentifierFilter
from cuvee.features.nested_target_encoding import NestedTargetEncoder
from cuvee.features.repeated_values import compute_repeat_statistics, find_repeated_identifier
from cuvee.features.term_projection_fitting import ProjectionResult
from cuvee.features.transformers.base import FeatureTransformer
from cuvee.features.transformers.category_interaction import CategoryInteraction
from cuvee.features.transformers.term_projection import TermProjection
from cuvee.model.members.base import Member
from cuvee.training.data import EncodedDataset, TrainingData, ValidationSplit, normalize_weights
from cuvee.training.duplicates import find_duplicates
from cuvee.training.residual_tests import Residuals, find_interaction_target
from cuvee.training.runner import Runner
from cuvee.training.splitter import Splitter
from cuvee.training.text_features import fit_text_features, ignore_uninformative_text_columns
from cuvee.utils.arrays import Float64Array, IndexArray

MAX_NESTED_ROW_COUNT = 300_000
_MAX_RESIDUAL_TEST_ROW_COUNT = 100_000
# A fold validates on a sample of its rows, with at most this many scores and within these limits.
_MAX_VALIDATION_SCORE_COUNT = 3_000_000
_VALIDATION_ROW_COUNT_LIMITS = (1000, 30_000)
_MIN_RECURRING_FRACTION = 0.5


class Preprocessor:
    """Assigns the folds and fits the text features once, and then encodes the table with different features."""

    def __init__(
        self, training_data: TrainingData, max_bin_count: int, rng: np.random.Generator, runner: Runner
    ) -> None:
        self._max_bin_count = max_bin_count
        self._summary_cache: SummaryCache = {}
        weights = training_data.weights
        self._weights = np.ones(len(training_data.table)) if weights is None else weights / weights.mean()
        self._encoding_targets = training_data.targets.compute_encoding_targets(self._weights)
        standardized_targets = standardize_rows(self._encoding_targets * self._weights)
        full_table = retain_informative_accents(training_data.table, standardized_targets)
        self._training_data = replace(training_data, table=full_table)

        rng_state = rng.bit_generator.state
        self._assign_folds(full_table, rng)
        self._projections = self._fit_text_features(full_table, runner)
        table = ignore_uninformative_text_columns(full_table, set(self._projections))
        if table is not full_table:
            # A text column of noise must change nothing, and it may have hidden that some rows are duplicates.
            previous_fold_indices = self.folds.fold_indices
            rng.bit_generator.state = rng_state
            self._assign_folds(table, rng)
            if not np.array_equal(previous_fold_indices, self.folds.fold_indices):
                self._projections = self._fit_text_features(table, runner)

        unique_row_indices = self._splitter.unique_row_indices
        self._identifier_filter = IdentifierFilter(full_table, set(self._projections))
        self._identifier_filter.admit_by_targets(unique_row_indices, standardized_targets[:, unique_row_indices].T)
        repeats = compute_repeat_statistics(table, self._encoding_targets, unique_row_indices)
        self._categorical_numeric_columns = {
            name for name in repeats if repeats[name].is_categorical and self._do_values_recur(name)
        }
        self._repeated_identifier = None
        if training_data.groups is None:
            self._repeated_identifier = find_repeated_identifier(table, repeats, self.folds.is_temporal)

    def _assign_folds(self, table: Table, rng: np.random.Generator) -> None:
        training_data = self._training_data
        self._splitter = Splitter(
            table=table,
            strata=training_data.targets.compute_strata(),
            is_classification=training_data.targets.is_single_label,
            groups=training_data.groups,
            times=training_data.times,
        )
        self.folds = self._splitter.assign_folds(rng)
        self._seed = int(rng.integers(2**62))

    def _fit_text_features(
        self, table: Table, runner: Runner, interactions: dict[str, Float64Array] | None = None
    ) -> dict[str, ProjectionResult]:
        targets = self._training_data.targets
        results = fit_text_features(table, targets, self._weights, self.folds, self._seed, runner, interactions)
        return {result.projection.column: result for result in results}

    def _do_values_recur(self, name: str) -> bool:
        """Return False if the latest rows mostly have new values of a numeric column, as with a day number."""
        column = self._training_data.table.columns[name]
        if not (self.folds.is_temporal and isinstance(column, NumericColumn)):
            return True
        is_latest = self.folds.fold_indices == 0
        return bool(np.isin(column.values[is_latest], column.values[~is_latest]).mean() > _MIN_RECURRING_FRACTION)

    def encode_dataset(
        self, drop_date_trend: bool = False, engineered_features: Sequence[FeatureTransformer] = ()
    ) -> EncodedDataset:
        """Fit an encoder with these features, and encode the training rows and any validation rows."""
        training_data = self._training_data
        targets = training_data.targets
        fold_indices = self.folds.fold_indices
        table = self._select_columns()
        config = self._build_encoder_config(drop_date_trend, engineered_features)
        encoder, data = fit_encoder(
            table, self._encoding_targets, self._weights, fold_indices, config, self._summary_cache
        )
        data = replace(data, targets=targets.values, weights=normalize_weights(training_data.weights))
        nested_encoder = None
        if len(table) <= MAX_NESTED_ROW_COUNT:
            nested_encoder = NestedTargetEncoder.from_encoder(
                encoder, table, self._encoding_targets, self._weights, fold_indices
            )
        is_identifier_used = self._repeated_identifier in encoder.schema.column_types
        return EncodedDataset(
            encoder=encoder,
            data=data,
            targets=targets,
            initial_bias=targets.compute_initial_bias(self._weights, targets.ordinal_freedom),
            splits=self._build_validation_splits(encoder, data),
            reuses_fold_models=self.folds.reuses_fold_models,
            fingerprints=self._build_fingerprints(table, encoder),
            repeated_identifier=self._repeated_identifier if is_identifier_used else None,
            nested_target_encoding=nested_encoder,
            monotonic_constraints=self._map_constraints_to_inputs(encoder),
        )

    def _select_columns(self) -> Table:
        """Return the training table with the text columns' fitted terms, and without the withheld columns."""
        table = self._training_data.table
        changes: dict[str, ColumnType | IgnoredColumn] = {}
        for name, reason in self._identifier_filter.ignored_columns.items():
            has_terms = isinstance(table.schema.column_types[name], TermMatrixType)
            changes[name] = IGNORED_UNINFORMATIVE_TERMS if has_terms else reason
        changes |= {name: result.column_type for name, result in self._projections.items()}
        return table.with_schema(table.schema.replace_columns(changes))

    def _build_encoder_config(
        self, drop_date_trend: bool, engineered_features: Sequence[FeatureTransformer]
    ) -> EncoderConfig:
        monotonic_columns = self._training_data.monotonic_constraints.keys()
        categorical_columns = set(self._categorical_numeric_columns)
        for transformer in engineered_features:
            if isinstance(transformer, CategoryInteraction):
                categorical_columns.update(transformer.source_columns)
        return EncoderConfig(
            max_bin_count=self._max_bin_count,
            term_projections=[result.projection for result in self._projections.values()],
            engineered_features=engineered_features,
            categorical_numeric_columns=categorical_columns - monotonic_columns,
            monotonic_columns=monotonic_columns,
            min_category_counts=self._identifier_filter.min_category_counts,
            drop_date_trend=drop_date_trend,
        )

    def _build_validation_splits(self, encoder: TableEncoder, data: ArrayDataset) -> list[ValidationSplit]:
        targets = self._training_data.targets
        validation = self._training_data.validation
        if validation is not None:
            validation_data = replace(
                encoder.transform(validation.table),
                targets=targets.target_spec.encode(validation.y),
                weights=normalize_weights(validation.weights),
            )
            return [ValidationSplit(None, validation_data, np.arange(len(validation_data), dtype=np.int64))]
        rng = np.random.default_rng(self._seed)
        max_row_count = int(np.clip(_MAX_VALIDATION_SCORE_COUNT // targets.output_count, *_VALIDATION_ROW_COUNT_LIMITS))
        splits = []
        for mask in self.folds.get_validation_masks():
            row_indices = np.flatnonzero(mask)
            if len(row_indices) > max_row_count:
                row_indices = np.sort(rng.choice(row_indices, max_row_count, replace=False))
            splits.append(ValidationSplit(mask, data, row_indices))
        # With too few rows to hold any out, the training rows validate.
        return splits or [ValidationSplit(None, data, np.arange(len(data), dtype=np.int64))]

    def _build_fingerprints(self, table: Table, encoder: TableEncoder) -> RowFingerprints:
        """Hash the training rows on the key columns that the model uses, and on its other text columns."""
        all_key_columns = self._splitter.key_columns
        text_columns = [
            projection.column
            for projection in encoder.find_transformers(TermProjection)
            if projection.column not in all_key_columns
        ]
        key_columns = [name for name in all_key_columns if name in encoder.schema.column_types] + text_columns
        is_low_cardinality = self._splitter.duplicates.is_low_cardinality and not text_columns
        unused_key_columns = set(all_key_columns) - set(key_columns)
        if unused_key_columns & self._identifier_filter.min_category_counts.keys():
            # Without their identifier, rows may be equal by chance.
            is_low_cardinality = find_duplicates(table, key_columns).is_low_cardinality
        return build_table_fingerprints(table, key_columns, is_low_cardinality)

    def _map_constraints_to_inputs(self, encoder: TableEncoder) -> IndexArray:
        constraints = np.zeros(encoder.dense_input_count, np.int64)
        for index, feature in enumerate(encoder.features):
            if feature.has_training_range and feature.column is not None:
                constraints[index] = self._training_data.monotonic_constraints.get(feature.column, 0)
        return constraints

    def compute_residuals(self, dataset: EncodedDataset, member: Member) -> Residuals | None:
        """Return `member`'s residuals on the training rows, or None if there is nothing to test against them."""
        column_types = self._training_data.table.schema.column_types.values()
        has_terms = any(isinstance(column_type, TermMatrixType) for column_type in column_types)
        if not (has_terms or self._identifier_filter.has_withheld_values):
            return None
        scores = member.predict_scores(replace(dataset.data, targets=None))
        values = dataset.targets.compute_residuals(scores, dataset.targets.values, self._weights)
        row_indices = np.random.default_rng(self._seed).permutation(self._splitter.unique_row_indices)
        return Residuals(dataset.encoder, dataset.data, values, row_indices[:_MAX_RESIDUAL_TEST_ROW_COUNT])

    def admit_withheld_values(self, residuals: Residuals) -> bool:
        """Stop withholding the values that `residuals` depend on, and return whether there were any."""
        if not self._identifier_filter.has_withheld_values:
            return False
        values = residuals.values[:, residuals.row_indices].T
        return self._identifier_filter.admit_by_residuals(
            residuals.row_indices, values, residuals.sample_interactions()
        )

    def with_text_interactions(self, residuals: Residuals, runner: Runner) -> Self | None:
        """Return a copy whose text features also score their interaction with another input, or None if none does."""
        table = self._training_data.table
        fitted_types = {name: result.column_type for name, result in self._projections.items()}
        interactions = {}
        for name, column_type in (table.schema.column_types | fitted_types).items():
            if isinstance(column_type, TermMatrixType):
                target = find_interaction_target(name, column_type, table.columns[name], residuals)
                if target is not None:
                    interactions[name] = target
        projections = self._fit_text_features(table, runner, interactions) if interactions else {}
        if not projections:
            return None
        preprocessor = copy.copy(self)
        preprocessor._projections = self._projections | projections
        return preprocessor

    def get_validation_table(self, row_indices: IndexArray) -> tuple[Table, IndexArray]:
        """Return the table that `row_indices` refer to, and the positions in `row_indices` of the unique rows."""
        validation = self._training_data.validation
        if validation is not None:
            return validation.table, np.arange(len(row_indices))
        return self._training_data.table, np.flatnonzero(np.isin(row_indices, self._splitter.unique_row_indices))
