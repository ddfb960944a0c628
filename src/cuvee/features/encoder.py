"""The fitted encoder, which converts a table to the arrays that the engine takes."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from cuvee.data.column import StringColumn
from cuvee.data.schema.schema import Schema, Table
from cuvee.engine.data import ArrayDataset, SparseRows
from cuvee.engine.ops.encoding import RANGE_CENTER, RANGE_MAX, RANGE_MIN, RANGE_SCALE, encode_numbers
from cuvee.features.category_encoder import CategoryEncoder
from cuvee.features.feature_statistics import FeatureStatistics
from cuvee.features.out_of_distribution import MIN_SHIFT_ROW_COUNT, OUT_OF_RANGE_MARGIN, OutOfDistributionCounter
from cuvee.features.transformers.base import Feature, FeatureTransformer, FeatureValues
from cuvee.features.transformers.inputs import TableInputs
from cuvee.utils.arrays import Float64Array, IndexArray
from cuvee.utils.invariants import check_finite, check_indices, check_invariant, check_range, check_shape
from cuvee.utils.limits import MAX_MAGNITUDE, make_infinite_value_error

MAX_BIN_COUNT = 1024
_VALUES_PER_BLOCK = 1 << 18
_MIN_BLOCK_ROW_COUNT = 1000
_SHIFT_SAMPLE_ROW_COUNT = 200  # of each block
_FREQUENTLY_MISSING_FRACTION = 0.1

TransformerType = TypeVar("TransformerType", bound=FeatureTransformer)


class FeatureLocation(NamedTuple):
    """Which output of which transformer a feature is."""

    transformer_index: int
    output_index: int


@dataclass(frozen=True)
class TableEncoder:
    """A list of fitted transformers, the scaling and bins of their outputs, and the one-hot encoding of categories.

    The dense inputs of a member are the scaled features, with the binned ones first, and then the missing indicators.
    Its sparse inputs are one index for each category encoder.
    """

    schema: Schema
    transformers: list[FeatureTransformer]
    feature_locations: list[FeatureLocation]
    """The transformer outputs that are features. An output that was constant in training is left out."""
    ranges: Float64Array
    """Shape (features, 4): the center, scale, minimum and maximum."""
    bin_edges: Float64Array
    """Shape (binned features, max(bin_counts) + 1)."""
    bin_counts: IndexArray
    missing_indicator_indices: IndexArray
    """The features that have a missing indicator."""
    category_encoders: list[CategoryEncoder]
    feature_statistics: FeatureStatistics | None = None
    """None in a model of format 1."""

    @functools.cached_property
    def features(self) -> list[Feature]:
        outputs = [transformer.features for transformer in self.transformers]
        return [outputs[transformer_index][output_index] for transformer_index, output_index in self.feature_locations]

    @functools.cached_property
    def selected_outputs(self) -> dict[int, dict[int, int]]:
        """For the index of each transformer that supplies features, a mapping from output index to feature index."""
        selected: dict[int, dict[int, int]] = {}
        for feature_index, (transformer_index, output_index) in enumerate(self.feature_locations):
            selected.setdefault(transformer_index, {})[output_index] = feature_index
        return selected

    @property
    def dense_input_count(self) -> int:
        return len(self.feature_locations) + len(self.missing_indicator_indices)

    @property
    def input_count(self) -> int:
        """The number of dense and one-hot inputs."""
        return self.dense_input_count + int(self.category_offsets[-1])

    @property
    def dense_input_feature_indices(self) -> list[int]:
        """For each dense input, the index of the feature that it scales, or whose missing indicator it is."""
        return [*range(len(self.feature_locations)), *self.missing_indicator_indices.tolist()]

    @functools.cached_property
    def category_encoders_by_column(self) -> dict[str, CategoryEncoder]:
        return {category_encoder.column: category_encoder for category_encoder in self.category_encoders}

    @functools.cached_property
    def category_offsets(self) -> IndexArray:
        """The index of each category encoder's first one-hot input, followed by the number of one-hot inputs."""
        return np.cumsum([0, *(category_encoder.one_hot_count + 1 for category_encoder in self.category_encoders)])

    @property
    def range_widths(self) -> Float64Array:
        """The width of each feature's training range."""
        return np.asarray(self.ranges[:, RANGE_MAX] - self.ranges[:, RANGE_MIN])

    def find_transformers(self, transformer_type: type[TransformerType]) -> list[TransformerType]:
        """Return the transformers that are instances of `transformer_type`."""
        return [transformer for transformer in self.transformers if isinstance(transformer, transformer_type)]

    def find_selected_outputs(
        self, transformer_type: type[TransformerType]
    ) -> Iterator[tuple[TransformerType, dict[int, int]]]:
        """Yield each instance of `transformer_type` that supplies features, with its entry in `selected_outputs`."""
        for transformer_index, feature_indices in self.selected_outputs.items():
            transformer = self.transformers[transformer_index]
            if isinstance(transformer, transformer_type):
                yield transformer, feature_indices

    def build_inputs(self, table: Table, category_codes: Mapping[str, IndexArray] | None = None) -> TableInputs:
        """Wrap `table` for the transformers, under the fitted column types, which a training table lacks."""
        fitted_table = Table(table.columns, len(table), self.schema)
        return TableInputs(fitted_table, self.category_encoders_by_column, category_codes)

    def transform(
        self,
        table: Table,
        precomputed_values: Mapping[int, FeatureValues] | None = None,
        ood_counter: OutOfDistributionCounter | None = None,
    ) -> ArrayDataset:
        """Encode `table`, and count its out-of-distribution values in `ood_counter`.

        `precomputed_values` replaces the outputs of the transformers with those indices, as training does
        with out-of-fold features.
        """
        precomputed_values = precomputed_values or {}
        ood_counter = ood_counter or OutOfDistributionCounter()
        row_count = len(table)
        feature_count = len(self.feature_locations)
        dense = np.empty((row_count, self.dense_input_count), np.float32)
        bin_positions = np.empty((row_count, len(self.bin_counts)), np.float32)
        codes = self._compute_category_codes(table, ood_counter)

        block_size = max(_VALUES_PER_BLOCK // (feature_count + len(self.category_encoders) + 1), _MIN_BLOCK_ROW_COUNT)
        for start in range(0, row_count, block_size):
            block = slice(start, start + block_size)
            block_table = table[block] if block_size < row_count else table
            raw = self._compute_block_features(block_table, block, codes, precomputed_values)
            self._count_out_of_range_values(raw, ood_counter)
            if len(block_table) >= MIN_SHIFT_ROW_COUNT:
                self._count_shifts(raw, ood_counter)
            encode_numbers(raw, self.ranges, self.bin_edges, self.bin_counts, dense[block], bin_positions[block])
            dense[block, feature_count:] = np.isnan(raw[self.missing_indicator_indices]).T
        ood_counter.add_rows(row_count)
        return ArrayDataset(dense, self._to_one_hot(codes), bin_positions=bin_positions)

    def compute_raw_features(self, table: Table, feature_indices: Sequence[int] | IndexArray) -> Float64Array:
        """Return the unscaled values of some features, of shape (len(feature_indices), rows)."""
        inputs = self.build_inputs(table)
        raw = np.empty((len(feature_indices), len(table)))
        for position, feature_index in enumerate(feature_indices):
            transformer_index, output_index = self.feature_locations[feature_index]
            raw[position] = self.transformers[transformer_index].transform(inputs)[output_index]
        return raw

    def compute_out_of_range_distances(self, table: Table, feature_indices: IndexArray) -> Float64Array:
        """Return shape (len(feature_indices), rows): the signed distance from the training range, in range widths."""
        raw = self.compute_raw_features(table, feature_indices.tolist())
        low = self.ranges[feature_indices, RANGE_MIN, None]
        high = self.ranges[feature_indices, RANGE_MAX, None]
        return np.asarray((np.fmax(raw - high, 0) + np.fmin(raw - low, 0)) / (high - low))

    def _compute_category_codes(self, table: Table, ood_counter: OutOfDistributionCounter) -> np.ndarray:
        """Return the int32 codes of shape (rows, category encoders), and count the unseen categories."""
        codes = np.empty((len(table), len(self.category_encoders)), np.int32)
        for index, category_encoder in enumerate(self.category_encoders):
            column = table.columns[category_encoder.column]
            column_codes = category_encoder.compute_codes(column)
            codes[:, index] = column_codes
            if not isinstance(column, StringColumn):
                continue
            unseen_indices = np.flatnonzero(column_codes == len(category_encoder.categories))
            if len(unseen_indices):
                example = column.categories[column.codes[unseen_indices[0]]]
                ood_counter.add_unseen_categories(
                    category_encoder.column, len(unseen_indices), example, category_encoder.rare_fraction
                )
        return codes

    def _to_one_hot(self, codes: np.ndarray) -> SparseRows | None:
        """Convert `codes` in place to the indices of one-hot inputs, and return them as sparse rows."""
        row_count, column_count = codes.shape
        if not column_count:
            return None
        one_hot_counts = np.array([encoder.one_hot_count for encoder in self.category_encoders], np.int32)
        np.minimum(codes, one_hot_counts, out=codes)
        codes += self.category_offsets[:-1].astype(np.int32)
        return SparseRows(np.arange(0, (row_count + 1) * column_count, column_count), codes.reshape(-1))

    def _compute_block_features(
        self, block_table: Table, block: slice, codes: np.ndarray, precomputed_values: Mapping[int, FeatureValues]
    ) -> Float64Array:
        """Return the unscaled features of the rows `block`, of shape (features, block rows)."""
        block_codes = codes[block].T.astype(np.int64, order="C")
        inputs = self.build_inputs(block_table, dict(zip(self.category_encoders_by_column, block_codes, strict=True)))
        raw = np.empty((len(self.feature_locations), len(block_table)))
        for transformer_index, feature_indices in self.selected_outputs.items():
            values = precomputed_values.get(transformer_index)
            if values is None:
                values = self.transformers[transformer_index].transform(inputs)
            else:
                values = [output[block] for output in values]
            for output_index, feature_index in feature_indices.items():
                raw[feature_index] = values[output_index]
        return raw

    @functools.cached_property
    def _distribution_limits(self) -> tuple[Float64Array, Float64Array]:
        """The limits beyond which a value is far outside the training range or too large, each (features, 1)."""
        low = self.ranges[:, RANGE_MIN, None]
        high = self.ranges[:, RANGE_MAX, None]
        has_range = (high > low) & np.array([feature.has_training_range for feature in self.features], bool)[:, None]
        margin = np.where(has_range, OUT_OF_RANGE_MARGIN * (high - low), np.inf)
        return np.maximum(low - margin, -MAX_MAGNITUDE), np.minimum(high + margin, MAX_MAGNITUDE)

    def _count_out_of_range_values(self, raw: Float64Array, ood_counter: OutOfDistributionCounter) -> None:
        """Count the values far outside the training range, and raise CuveeError for one that is too large."""
        low, high = self._distribution_limits
        is_outside = (raw < low) | (raw > high)
        for feature_index in np.flatnonzero(is_outside.any(axis=1)).tolist():
            feature = self.features[feature_index]
            name = feature.name if feature.column is None else feature.column
            if (np.abs(raw[feature_index]) > MAX_MAGNITUDE).any():
                raise make_infinite_value_error(name)
            ood_counter.add_out_of_range_values(name, int(np.count_nonzero(is_outside[feature_index])))

    def _count_shifts(self, raw: Float64Array, ood_counter: OutOfDistributionCounter) -> None:
        """Count, in a sample of rows, newly missing values and values below 0.1x or above 10x the training median."""
        sample = raw[:, :: raw.shape[1] // _SHIFT_SAMPLE_ROW_COUNT + 1]
        missing_counts = np.isnan(sample).sum(axis=1)
        if self.feature_statistics is None:
            missing_counts[self.missing_indicator_indices] = 0
        else:
            missing_counts[self.feature_statistics.missing_fractions > _FREQUENTLY_MISSING_FRACTION] = 0
        medians = self.ranges[:, RANGE_CENTER, None]
        with np.errstate(all="ignore"):
            # Ratios to the median are meaningful only for a feature that stays well away from zero.
            is_comparable = (self.ranges[:, RANGE_SCALE, None] < 3 * np.abs(medians)) & (sample != 0)
            ratios = np.where(is_comparable, sample / medians, np.nan)
        ratio_counts = np.array([~np.isnan(ratios), np.abs(ratios) < 0.1, ratios > 10]).sum(axis=2)
        counts = np.vstack([missing_counts, ratio_counts]).T.tolist()
        for feature, feature_counts in zip(self.features, counts, strict=True):
            if feature.has_training_range and feature.column is not None:
                ood_counter.add_shift_counts(feature.column, sample.shape[1], *feature_counts)

    def validate(self) -> None:
        """Raise ValueError if the encoder that was loaded from a file is inconsistent."""
        feature_count = len(self.feature_locations)
        check_shape("encoder.ranges", self.ranges, (feature_count, 4))
        check_finite("encoder.ranges", self.ranges)
        check_invariant(
            self.bin_counts.ndim == 1 and len(self.bin_counts) <= feature_count,
            f"encoder.bin_counts has shape {self.bin_counts.shape}; expected a vector of at most {feature_count}",
        )
        check_range("encoder.bin_counts", self.bin_counts, 1, MAX_BIN_COUNT)
        edge_count = int(self.bin_counts.max(initial=0)) + 1
        check_shape("encoder.bin_edges", self.bin_edges, (len(self.bin_counts), edge_count))
        check_indices("encoder.missing_indicator_indices", self.missing_indicator_indices, feature_count)
        self._validate_category_encoders()

        encoded_columns = set(self.category_encoders_by_column)
        for transformer in self.transformers:
            transformer.validate(self.schema, self.category_encoders_by_column)
            encoded_columns.update(transformer.source_columns)
        for name, column_type in self.schema.column_types.items():
            check_invariant(name in encoded_columns or column_type.all_feature_names, f"column {name!a} has no input")
        if self.feature_statistics is not None:
            category_counts = [len(category_encoder.categories) for category_encoder in self.category_encoders]
            self.feature_statistics.validate(feature_count, category_counts)

    def _validate_category_encoders(self) -> None:
        check_invariant(
            len(self.category_encoders_by_column) == len(self.category_encoders),
            "a column has two category encoders; expected at most one",
        )
        for name, category_encoder in self.category_encoders_by_column.items():
            column_type = self.schema.column_types[name]
            category_count = len(category_encoder.categories)
            check_invariant(
                column_type.accepts_categories(category_encoder.categories),
                f"the categories of column {name!a} are not valid for its type, {column_type.name}",
            )
            check_invariant(
                0 <= category_encoder.one_hot_count <= category_count,
                f"one_hot_count of column {name!a} is {category_encoder.one_hot_count}; expected 0 to {category_count}",
            )
