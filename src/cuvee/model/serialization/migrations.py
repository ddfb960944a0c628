"""Migrations from each format to the next. A file is decoded with its own format's schema, and then migrated."""

from collections.abc import Callable
from typing import Any

import msgspec
import numpy as np

from cuvee.data.schema.number.units import compute_typical_magnitude
from cuvee.data.schema.scan import normalize_word
from cuvee.model.serialization import format_1, format_2, format_3
from cuvee.model.serialization.container import ContainerContents
from cuvee.model.serialization.json_codec import decode_struct


def _migrate_ensemble_from_1(old: format_1.Blend, old_baselines: format_1.Baselines | None) -> format_2.Blend:
    old_encoder = old.encoder
    features = [format_2.Feature(signal.column, signal.part) for signal in old_encoder.signals]
    vocabularies = [
        format_2.Vocabulary(vocabulary.column, vocabulary.one_hot, vocabulary.statistics)
        for vocabulary in old_encoder.vocabularies
    ]
    encoder = format_2.Encoder(
        features, old_encoder.ranges, old_encoder.edges, old_encoder.bins, old_encoder.flagged, vocabularies
    )
    members: list[format_2.Member] = [
        format_2.Network(member.architecture, member.parameters) for member in old.members
    ]
    inverse_temperatures = np.ones(len(members))  # format 1 folded the calibration into the members' weights

    trend = None
    if old.trend is not None:
        trend = format_2.Trend(old.trend.signals, old.trend.below, old.trend.above)
    interval_model = None
    if old.spread is not None:
        error_member = format_2.Network(old.spread.network.architecture, old.spread.network.parameters)
        interval_model = format_2.IntervalModel(error_member, old.spread.unit, old.spread.ratios)
    baselines = None
    if old_baselines is not None:
        baselines = format_2.Baselines(old_baselines.constant, old_baselines.weights, old_baselines.bias)
    return format_2.Blend(encoder, members, old.shares, inverse_temperatures, trend, interval_model, baselines)


def _estimate_typical_magnitudes(old: format_1.Model) -> dict[str, float]:
    """Estimate the magnitude of each numeric column and target, which format 1 lacks, from its center and scale."""
    magnitudes = {}
    if isinstance(old.model, format_1.Blend):
        encoder = old.model.encoder
        typical_values = encoder.ranges[:, :1] + encoder.ranges[:, 1:2] / 2  # the center plus half the scale
        for index, signal in enumerate(encoder.signals):
            magnitudes[signal.column] = compute_typical_magnitude(typical_values[index])
    targets = old.model.outcome
    if isinstance(targets, format_1.Quantities):
        typical_values = np.abs(targets.centre) + targets.scale / 2
        for index, name in enumerate(targets.names):
            magnitudes[name] = compute_typical_magnitude(typical_values[index : index + 1])
    return magnitudes


def _migrate_from_1(old: format_1.Model) -> format_2.Model:
    old_model = old.model
    spellings = old.usage.spellings
    magnitudes = _estimate_typical_magnitudes(old)

    model: format_2.Blend | format_2.Plain
    categories_by_column = {}
    if isinstance(old_model, format_1.Blend):
        model = _migrate_ensemble_from_1(old_model, old.record.baselines)
        categories_by_column = {vocabulary.column: vocabulary.levels for vocabulary in old_model.encoder.vocabularies}
    else:
        model = format_2.Plain(old_model.weights, old_model.biases, old_model.activation, old_model.leak)
    targets: Any = old_model.outcome
    if isinstance(targets, format_1.Quantities):
        targets = format_2.Quantities(**msgspec.structs.asdict(targets))

    def build_number_column(name: str) -> format_2.Number:
        decimal_mark = spellings[name].decimal if name in spellings else None
        return format_2.Number(name, unit=None, decimal=decimal_mark, size=magnitudes.get(name, 0.0))

    def build_column(name: str) -> format_2.Column:
        match old_model.encoder.kinds.get(name):
            case "number":
                return build_number_column(name)
            case "date":  # format 1 converted a zoned time to UTC, and took any other as written
                date_order = spellings[name].date_order if name in spellings else None
                return format_2.Date(name, date_order, "UTC")
            case "category":
                return format_2.Category(name, categories_by_column[name])
        return format_2.Ignored(name, "an identifier, constant or empty")

    columns: list[Any] = [build_column(name) for name in old_model.encoder.names]
    schema = format_2.Schema(columns, old_model.encoder.has_names, tuple(old.usage.missing))
    record = format_2.Record(old.record.history, old.record.sketch, old.record.trials)
    number_formats = [build_number_column(name) for name in (*targets.names, old.usage.weight) if name]
    usage = format_2.Usage(number_formats, old.usage.positive, old.usage.weight)
    return format_2.Model(old.estimator, old.parameters, old.attributes, schema, targets, model, record, usage)


def _migrate_column_from_2(column: format_2.Column) -> Any:
    fields = msgspec.structs.asdict(column)
    if "blanks" in fields:
        fields["blanks"] = tuple(map(normalize_word, fields["blanks"]))
    match column:
        case format_2.Number():
            return format_3.Number(**fields)
        case format_2.Date():
            return format_3.Date(**fields)
        case format_2.Text():
            return format_3.Text(**fields, normalization="letters")
    return column


def _migrate_from_2(old: format_2.Model) -> format_3.Model:
    columns = [_migrate_column_from_2(column) for column in old.schema.columns]
    numbers = [_migrate_column_from_2(column) for column in old.usage.numbers]
    schema = format_3.Schema(columns, old.schema.has_names, old.schema.missing, old.schema.sparse_width)
    usage_fields: dict[str, Any] = msgspec.structs.asdict(old.usage) | {"numbers": numbers}
    usage = format_3.Usage(**usage_fields)
    return format_3.Model(
        old.estimator, old.parameters, old.attributes, schema, old.outcome, old.model, old.record, usage
    )


_SCHEMAS: dict[int, Any] = {1: format_1.Model, 2: format_2.Model, 3: format_3.Model}
_MIGRATIONS: dict[int, Callable[[Any], Any]] = {1: _migrate_from_1, 2: _migrate_from_2}
FORMAT_VERSION = max(_SCHEMAS)


def migrate_model(contents: ContainerContents) -> format_3.Model:
    """Decode `contents`, and apply every migration up to the current format."""
    model = decode_struct(contents.fields, _SCHEMAS[contents.format_version], contents.tensors)
    for version in range(contents.format_version, FORMAT_VERSION):
        model = _MIGRATIONS[version](model)
    assert isinstance(model, format_3.Model)
    return model
