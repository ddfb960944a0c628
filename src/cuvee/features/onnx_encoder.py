"""The inputs of an ONNX graph, and `TableEncoder.transform` as operations on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cuvee.data.number_parsing import PLAIN_NUMBER_PATTERN
from cuvee.data.schema.onnx_patterns import make_pattern, pad_pattern
from cuvee.data.schema.schema import Schema
from cuvee.engine.ops.encoding import BIN_END_MARGIN, RANGE_CENTER, RANGE_MAX, RANGE_MIN, RANGE_SCALE
from cuvee.features.encoder import TableEncoder
from cuvee.features.transformers.inputs import TransformerInputs
from cuvee.utils.onnx_builder import DOUBLE, FLOAT, INT64, STRING, GraphBuilder, OnnxTensor

_MAX_SCALED_MAGNITUDE = 1e15


def declare_inputs(graph: GraphBuilder, schema: Schema) -> dict[str, OnnxTensor]:
    """Add the graph's inputs, and return each column in use, coerced, as float64 or strings of shape (rows, 1).

    A text or sparse column is wider. A column of numbers or dates that has words stays strings.
    """
    column_types = schema.column_types
    columns = {}
    if schema.has_names and column_types:
        for name, column_type in column_types.items():
            element_type = STRING if column_type.has_onnx_string_input else DOUBLE
            columns[name] = graph.add_input(name, element_type).apply("Unsqueeze", [1])
    else:
        has_strings = any(column_type.has_onnx_string_input for column_type in column_types.values())
        matrix = graph.add_input("X", STRING if has_strings else DOUBLE, schema.column_count)
        if not column_types:
            return {"": matrix.select_columns([0])}  # it supplies only the row count
        for name, index in schema.column_indices.items():
            columns[name] = matrix if index is None else matrix.select_columns([index])
            if has_strings and not column_types[name].has_onnx_string_input:
                columns[name] = _parse_numbers(columns[name], schema.missing_markers)
    for name, column_type in column_types.items():
        if not column_type.words:
            columns[name] = column_type.build_onnx_coercion(columns[name], schema.missing_markers)
    return columns


def _parse_numbers(strings: OnnxTensor, missing_markers: Sequence[str]) -> OnnxTensor:
    """Convert strings to float64. One with no digit is missing, and one such as 1,200 makes the cast fail."""
    for word, digit in (("true", "1"), ("false", "0")):
        strings = strings.match_pattern(pad_pattern(f"(?i:{word})")).apply("Where", digit, strings)
    is_missing = strings.match_pattern(pad_pattern(f"[^0-9]*|{make_pattern(missing_markers)}"))
    is_plain = strings.match_pattern(rf"\s*{PLAIN_NUMBER_PATTERN.pattern}\s*")
    # The cast alone would accept any string that starts with a number.
    return is_missing.apply("Where", "nan", is_plain.apply("Where", strings, "not a plain number")).cast(DOUBLE)


class OnnxInputs(TransformerInputs):
    """The result of `declare_inputs`, for an encoder's transformers."""

    def __init__(self, encoder: TableEncoder, columns: dict[str, OnnxTensor]) -> None:
        self.schema = encoder.schema
        column_types = encoder.schema.column_types
        markers = encoder.schema.missing_markers
        self._columns = columns
        self._coerced_columns = dict(columns)
        for name, column_type in column_types.items():
            if column_type.words:
                numbers = _parse_numbers(columns[name], markers)
                self._coerced_columns[name] = column_type.build_onnx_coercion(numbers, markers)
        self._category_codes = {
            name: column_types[name].build_onnx_category_indices(
                self._coerced_columns[name], category_encoder.categories, markers
            )
            for name, category_encoder in encoder.category_encoders_by_column.items()
        }

    def get_numbers(self, name: str) -> OnnxTensor:
        return self._coerced_columns[name]

    def get_category_codes(self, name: str) -> OnnxTensor:
        return self._category_codes[name]

    def get_column(self, name: str) -> OnnxTensor:
        return self._columns[name]


@dataclass(frozen=True)
class EncodedInputs:
    """The tensors that members read. Those that the model has no columns for are None."""

    zeros: OnnxTensor
    """Shape (rows, 1), float32. It gives the row count even to a model with no inputs."""
    category_indices: OnnxTensor | None = None
    """Shape (rows, category encoders): the index of each active one-hot input."""
    raw_features: OnnxTensor | None = None
    """Shape (rows, features), unscaled, with missing values at the center."""
    dense_features: OnnxTensor | None = None
    bin_indices: OnnxTensor | None = None
    """Shape (rows, binned features), numbered consecutively across the features."""
    bin_fractions: OnnxTensor | None = None
    """Shape (rows, binned features, 1): each value's position within its bin."""


def encode_inputs(encoder: TableEncoder, columns: dict[str, OnnxTensor]) -> EncodedInputs:
    """Add the encoder to the graph of `columns`, the result of `declare_inputs`."""
    any_column = next(iter(columns.values()))
    graph = any_column.graph
    zeros = any_column.apply("Shape", end=1).apply("Pad", [0, 1], 1).apply("ConstantOfShape")
    inputs = OnnxInputs(encoder, columns)
    category_indices = _encode_categories(encoder, inputs, graph)
    if not encoder.features:
        return EncodedInputs(zeros, category_indices)

    outputs = {index: encoder.transformers[index].to_onnx(inputs) for index in encoder.selected_outputs}
    raw = graph.concatenate_columns([outputs[index][output_index] for index, output_index in encoder.feature_locations])
    ranges = encoder.ranges.T
    is_missing = raw.apply("IsNaN")
    raw = is_missing.apply("Where", ranges[RANGE_CENTER], raw)
    clipped = raw.clip(ranges[RANGE_MIN], ranges[RANGE_MAX])
    scaled = (clipped - ranges[RANGE_CENTER]) / ranges[RANGE_SCALE]
    scaled = scaled.clip(-_MAX_SCALED_MAGNITUDE, _MAX_SCALED_MAGNITUDE)
    dense = (scaled / (scaled * scaled / 9.0 + 1.0).apply("Sqrt")).cast(FLOAT)  # the soft clip
    if len(encoder.missing_indicator_indices):
        indicators = is_missing.cast(FLOAT).select_columns(encoder.missing_indicator_indices)
        dense = graph.concatenate_columns([dense, indicators])
    if not len(encoder.bin_counts):
        return EncodedInputs(zeros, category_indices, raw, dense)
    return EncodedInputs(zeros, category_indices, raw, dense, *_encode_bins(encoder, clipped))


def _encode_categories(encoder: TableEncoder, inputs: OnnxInputs, graph: GraphBuilder) -> OnnxTensor | None:
    one_hot_indices = []
    for category_encoder, offset in zip(encoder.category_encoders, encoder.category_offsets[:-1], strict=True):
        all_codes = np.arange(len(category_encoder.categories) + 1)
        indices_by_code = offset + np.minimum(all_codes, category_encoder.one_hot_count)
        one_hot_indices.append(inputs.get_category_codes(category_encoder.column).gather_from(indices_by_code))
    return graph.concatenate_columns(one_hot_indices) if one_hot_indices else None


def _encode_bins(encoder: TableEncoder, clipped_features: OnnxTensor) -> tuple[OnnxTensor, OnnxTensor]:
    """Return the `bin_indices` and `bin_fractions` of `EncodedInputs`."""
    bin_starts = encoder.bin_edges[:, :-1]
    bin_widths = np.diff(encoder.bin_edges)
    feature_count, max_bin_count = bin_starts.shape
    values = clipped_features.select_columns(range(feature_count))
    thresholds = np.where(np.arange(max_bin_count) < encoder.bin_counts[:, None], bin_starts, np.inf)
    is_reached = values.apply("Unsqueeze", [2]).apply("GreaterOrEqual", thresholds)
    reached_counts = is_reached.cast(FLOAT).apply("ReduceSum", [2], keepdims=0).cast(INT64)
    bin_indices = reached_counts + (np.arange(feature_count) * max_bin_count - 1)
    fractions = (values - bin_indices.gather_from(bin_starts.ravel())) / bin_indices.gather_from(bin_widths.ravel())
    return bin_indices, fractions.clip(0.0, 1 - BIN_END_MARGIN).cast(FLOAT).apply("Unsqueeze", [2])
