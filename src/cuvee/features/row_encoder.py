"""The fast path that encodes a single row from Python scalars, without building a table."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cuvee.data.number_parsing import parse_numeric_values
from cuvee.engine.data import ArrayDataset, SparseRows
from cuvee.engine.ops.encoding import RANGE_MAX, RANGE_MIN, encode_numbers
from cuvee.features.encoder import TableEncoder
from cuvee.features.transformers.inputs import RowInputs


class _AcceptedValues(NamedTuple):
    """The values of one column that need no coercion, no warning and no extrapolation."""

    name: str
    types: tuple[type, ...]
    minimum: float
    maximum: float
    codes_by_value: dict[Any, int] | None
    """None for a column without a category encoder."""


class RowEncoder:
    """Encodes one row at a time into the buffer `encoded_row`. It is not thread-safe."""

    def __init__(self, encoder: TableEncoder) -> None:
        self._encoder = encoder
        self._inputs = RowInputs(encoder.schema)
        self._missing_markers = set(parse_numeric_values(encoder.schema.missing_markers))
        self._accepted_values = _list_accepted_values(encoder)
        self._one_hot_layouts = [
            (category_encoder.column, offset, category_encoder.one_hot_count)
            for category_encoder, offset in zip(
                encoder.category_encoders, encoder.category_offsets[:-1].tolist(), strict=True
            )
        ]

        # The transformers' outputs are concatenated in one list, from which each feature is then selected.
        self._row_transforms = []
        self._output_positions = [0] * len(encoder.features)
        output_count = 0
        for transformer_index, feature_indices in encoder.selected_outputs.items():
            transformer = encoder.transformers[transformer_index]
            self._row_transforms.append(transformer.transform_row)
            for output_index, feature_index in feature_indices.items():
                self._output_positions[feature_index] = output_count + output_index
            output_count += len(transformer.features)

        category_count = len(encoder.category_encoders)
        self._raw = np.zeros((len(encoder.features), 1))
        self.encoded_row = ArrayDataset(
            dense=np.zeros((1, encoder.dense_input_count), np.float32),
            sparse=SparseRows(np.array([0, category_count]), np.zeros(category_count, np.int32))
            if category_count
            else None,
            bin_positions=np.zeros((1, len(encoder.bin_counts)), np.float32),
        )

    def try_encode(self, values: Sequence[Any]) -> bool:
        """Encode the `values` of the columns in use, or return False if any needs the general path."""
        row_values = self._inputs.values
        category_codes = self._inputs.category_codes
        missing_markers = self._missing_markers
        for value, (name, types, minimum, maximum, codes_by_value) in zip(values, self._accepted_values, strict=True):
            value_type = type(value)
            if value_type not in types:
                return False
            if codes_by_value is not None:
                code = codes_by_value.get(value)
                if code is None:
                    return False
                category_codes[name] = code
            if value is None:
                value = math.nan
            elif value_type is not str and (value < minimum or value > maximum or value in missing_markers):
                return False
            row_values[name] = value
        self._encode_inputs()
        return True

    def _encode_inputs(self) -> None:
        encoder = self._encoder
        inputs = self._inputs
        row = self.encoded_row
        raw = self._raw
        if row.sparse is not None:
            codes = inputs.category_codes
            row.sparse.column_indices[:] = [
                offset + min(codes[name], one_hot_count) for name, offset, one_hot_count in self._one_hot_layouts
            ]
        outputs: list[float] = []
        for transform_row in self._row_transforms:
            outputs += transform_row(inputs)
        raw[:, 0] = [outputs[position] for position in self._output_positions]
        assert row.bin_positions is not None
        encode_numbers(raw, encoder.ranges, encoder.bin_edges, encoder.bin_counts, row.dense, row.bin_positions)
        if len(encoder.missing_indicator_indices):
            row.dense[0, len(raw) :] = np.isnan(raw[encoder.missing_indicator_indices, 0])

    def set_encoded_row(self, data: ArrayDataset) -> None:
        """Copy the single row of `data`, which `TableEncoder.transform` has encoded, into the buffer."""
        row = self.encoded_row
        assert row.bin_positions is not None
        row.dense[:] = data.dense
        row.bin_positions[:] = data.bin_positions
        if row.sparse is not None and data.sparse is not None:
            row.sparse.column_indices[:] = data.sparse.column_indices


def _list_accepted_values(encoder: TableEncoder) -> list[_AcceptedValues]:
    """Describe, for each column in use, the values that the fast path accepts."""
    training_ranges = {
        feature.column: (feature_range[RANGE_MIN], feature_range[RANGE_MAX])
        for feature, feature_range in zip(encoder.features, encoder.ranges.tolist(), strict=True)
        if feature.has_training_range
    }
    accepted_values = []
    for name, column_type in encoder.schema.column_types.items():
        codes_by_value = None
        if (category_encoder := encoder.category_encoders_by_column.get(name)) is not None:
            if column_type.all_feature_names:
                values: list[Any] = [float(category) for category in category_encoder.categories]
            else:
                values = [category or None for category in category_encoder.categories]
            codes_by_value = {
                value: code for code, value in enumerate(values) if value not in encoder.schema.missing_markers
            }
        minimum, maximum = training_ranges.get(name, (0.0, 0.0))
        accepted_values.append(_AcceptedValues(name, column_type.passthrough_types, minimum, maximum, codes_by_value))
    return accepted_values
