"""Writing a model as one ONNX graph, with its inputs, outputs and metadata."""

import json
import os
from typing import Any

from cuvee.data.schema.base import ColumnType
from cuvee.features.onnx_encoder import declare_inputs
from cuvee.model.saved_model import SavedModel
from cuvee.utils.files import open_atomic
from cuvee.utils.onnx_builder import GraphBuilder


def write_onnx(saved: SavedModel, path: str | os.PathLike[str]) -> None:
    """Write `saved` to `path` atomically."""
    model = saved.model
    config = saved.prediction_config
    graph = GraphBuilder([*model.schema.column_names, "X"])
    predictions = model.to_onnx(declare_inputs(graph, model.schema))
    model.target_spec.add_onnx_outputs(predictions, config.threshold, config.effective_positive_index)
    with open_atomic(path) as file:
        file.write(graph.build_model(_build_metadata(saved)).SerializeToString())


def _build_metadata(saved: SavedModel) -> dict[str, str]:
    """Describe the targets, the input columns and the decision rule, each as JSON."""
    target_spec = saved.model.target_spec
    config = saved.prediction_config
    columns = [_describe_column(name, column_type) for name, column_type in saved.model.schema.column_types.items()]
    metadata: dict[str, Any] = {"targets": target_spec.names, "schema": columns}
    metadata |= target_spec.build_onnx_metadata(config.threshold, config.effective_positive_index)
    return {key: json.dumps(value, default=str) for key, value in metadata.items()}


def _describe_column(name: str, column_type: ColumnType) -> dict[str, Any]:
    input_type = "string" if column_type.has_onnx_string_input else "double"
    description = {"name": name, "kind": column_type.name, "type": input_type}
    for key in ("unit", "zone", "words"):
        if value := getattr(column_type, key, None):
            description[key] = value
    return description
