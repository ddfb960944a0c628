"""`cuvee export`."""

import json

import numpy as np
import onnx

from tests.support.commands import run_command, run_fit
from tests.support.evaluation_data import make_loan_table


def test_exported_graph_has_the_classes_threshold_and_schema_as_metadata():
    run_fit(make_loan_table(np.random.default_rng(0), 200), "--effort=fast", "--threshold=0.3")

    assert run_command("export", "m", "--out=m.onnx").returncode == 0

    metadata = {entry.key: json.loads(entry.value) for entry in onnx.load("m.onnx").metadata_props}
    assert metadata["classes"] == ["=bad", "good"]
    assert metadata["positive"] == "=bad"
    assert metadata["threshold"] == 0.3
    assert metadata["targets"] == ["y"]
    rate, _, region = metadata["schema"]
    assert rate == {"name": "rate", "kind": "number", "type": "double"}
    assert region == {"name": "region", "kind": "category", "type": "string"}
