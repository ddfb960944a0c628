"""A saved model's predictions for a file. Nothing here imports scikit-learn."""

from collections.abc import Generator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from cuvee.data.io.options import ReadOptions, check_columns_exist
from cuvee.data.io.reader import ReadResult, open_chunked_reader
from cuvee.data.io.sources import Source
from cuvee.data.io.statistical.reader import PYREADSTAT_READERS
from cuvee.data.io.writer import OutputChunk
from cuvee.data.schema.context import ParseContext
from cuvee.data.schema.schema import Table, coerce_columns
from cuvee.data.table import SourceInfo
from cuvee.errors import CuveeError, MessageCallback
from cuvee.features.out_of_distribution import OutOfDistributionCounter
from cuvee.model.prediction import get_ensemble, predict_with_intervals
from cuvee.model.saved_model import SavedModel
from cuvee.model.targets import predict_class_indices
from cuvee.utils.arrays import Float64Array
from cuvee.utils.option_names import format_option

_MAX_WARNING_COUNT = 50
_MAX_VALUES_PER_BLOCK = 1 << 22
_DEFAULT_COVERAGE = 0.9
_REASON_COUNT = 3


@dataclass(frozen=True)
class PredictOptions:
    """The options of `cuvee predict`, apart from those of the reader."""

    threshold: float | None = None
    coverage: float | None = None
    explain: bool = False
    n_jobs: int = -1
    retained_columns: list[str] | None = None
    """The input columns to write, or None for all."""

    def validate(self, saved: SavedModel) -> None:
        """Raise CuveeError if an option does not apply to `saved`."""
        has_intervals = get_ensemble(saved.model) is not None and not saved.model.target_spec.is_classification
        if self.coverage is not None and not has_intervals:
            raise CuveeError(f"{format_option('coverage')} applies only to a blend that predicts numbers.")


def predict_file(
    saved: SavedModel, source: Source, read_options: ReadOptions, options: PredictOptions, on_warning: MessageCallback
) -> Generator[OutputChunk, None, None]:
    """Yield chunks of rows: the input columns as written, the predictions, and then probabilities or bounds."""
    options.validate(saved)
    schema = saved.model.schema
    target_spec = saved.model.target_spec
    config = saved.prediction_config.with_decision_rule(target_spec, options.threshold, None)
    saved = replace(saved, prediction_config=config)
    warn_once = _deduplicate_warnings(on_warning)
    ood_counter = OutOfDistributionCounter()
    numeric_names = {name for name, column_type in schema.column_types.items() if column_type.name == "number"}
    # With many classes, the output for one input chunk would be too large.
    block_size = _MAX_VALUES_PER_BLOCK // (target_spec.prediction_count + 3 * len(target_spec.names))

    context = ParseContext(SourceInfo(), warn_once, read_options, schema.missing_markers)
    model_read_options = read_options.with_model_schema(schema.column_types, schema.missing_markers)
    with open_chunked_reader(source, model_read_options) as read_chunks:

        def scan_chunk(chunk: ReadResult) -> dict[str, Any]:
            raw_columns = schema.select_columns(chunk.raw_table)
            return {name: schema.column_types[name].scan(column, context) for name, column in raw_columns.items()}

        context.scan_all_chunks = lambda: map(scan_chunk, read_chunks())
        for chunk in read_chunks():
            for message in chunk.warnings:
                warn_once(message)
            context.source_info = chunk.raw_table.source_info
            columns = coerce_columns(schema.column_types, schema.select_columns(chunk.raw_table), context)
            table = Table(columns, chunk.raw_table.row_count, schema)

            inputs = _select_retained_columns(chunk.dataframe, options.retained_columns)
            source_format = context.source_info.format
            numeric_mask = [name in numeric_names for name in inputs.columns] if source_format == "text" else []
            is_from_workbook = source_format in ("Excel", *PYREADSTAT_READERS)
            for start in range(0, len(table), block_size):
                block = slice(start, start + block_size)
                outputs = _predict_output_columns(saved, table[block], options, ood_counter)
                dataframe = _append_columns(inputs[block], outputs, warn_once)
                yield OutputChunk(dataframe, numeric_mask, is_from_workbook)
    for message in ood_counter.format_warnings():
        on_warning(message)


def _deduplicate_warnings(on_warning: MessageCallback) -> MessageCallback:
    """Return a callback that forwards each distinct message once, up to `_MAX_WARNING_COUNT` of them."""
    seen_messages: set[str] = set()

    def warn_once(message: str) -> None:
        if message in seen_messages or len(seen_messages) > _MAX_WARNING_COUNT:
            return
        seen_messages.add(message)
        is_over_limit = len(seen_messages) > _MAX_WARNING_COUNT
        on_warning("Further notices about the file are left out." if is_over_limit else message)

    return warn_once


def _select_retained_columns(dataframe: pl.DataFrame, names: list[str] | None) -> pl.DataFrame:
    if not names:
        return dataframe
    check_columns_exist(names, dataframe.columns, format_option("keep"))
    return dataframe[list(dict.fromkeys(names))]


def _predict_output_columns(
    saved: SavedModel, table: Table, options: PredictOptions, ood_counter: OutOfDistributionCounter
) -> dict[str, Any]:
    config = saved.prediction_config
    coverage = _DEFAULT_COVERAGE if options.coverage is None else options.coverage
    predictions, bounds = predict_with_intervals(saved.model, table, coverage, options.n_jobs, ood_counter)
    columns = saved.model.target_spec.build_output_columns(
        predictions, bounds, config.threshold, config.effective_positive_index
    )
    if options.explain:
        columns |= _build_reason_columns(saved, table, predictions)
    return columns


def _append_columns(inputs: pl.DataFrame, outputs: dict[str, Any], on_warning: MessageCallback) -> pl.DataFrame:
    """Append `outputs` to `inputs`. An input column with the same name is renamed, never overwritten."""
    for name in outputs.keys() & set(inputs.columns):
        new_name = f"input_{name}"
        while new_name in inputs.columns:
            new_name = f"input_{new_name}"
        on_warning(f"The input's column {name!r} is written as {new_name!r}.")
        inputs = inputs.rename({name: new_name})
    return inputs.hstack(
        [pl.Series(name, values.tolist() if values.dtype.kind == "O" else values) for name, values in outputs.items()]
    )


def _build_reason_columns(saved: SavedModel, table: Table, predictions: Float64Array) -> dict[str, Any]:
    """Name each row's largest contributions: in absolute value to the first target, or toward the predicted class."""
    ensemble = get_ensemble(saved.model)
    if ensemble is None:
        raise CuveeError("Only a blend can explain its predictions.")
    target_spec = ensemble.target_spec
    row_indices = np.arange(len(table))
    output_indices = np.zeros_like(row_indices)
    if target_spec.is_classification:
        config = saved.prediction_config
        threshold = config.threshold if target_spec.is_binary else None
        output_indices = predict_class_indices(predictions, False, threshold, config.effective_positive_index)

    block_size = _MAX_VALUES_PER_BLOCK // (predictions.shape[1] * len(table.columns) + 1) + 1
    blocks = []
    for start in range(0, len(table), block_size):
        block_indices = row_indices[start : start + block_size]
        all_contributions, _ = ensemble.compute_contributions(table[block_indices])
        blocks.append(all_contributions[block_indices - start, :, output_indices[block_indices]])
    contributions = np.vstack(blocks)  # shape (rows, columns)

    sort_keys = contributions if target_spec.is_classification else np.abs(contributions)
    ranked_column_indices = np.argsort(-sort_keys, axis=1, kind="stable")
    column_names = np.array(list(table.columns), object)
    columns: dict[str, Any] = {}
    for rank, column_indices in enumerate(ranked_column_indices.T[:_REASON_COUNT], start=1):
        columns[f"reason_{rank}"] = column_names[column_indices]
        columns[f"effect_{rank}"] = contributions[row_indices, column_indices]
    return columns
