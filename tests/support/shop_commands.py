"""Running command lines on shops.csv, which tests/cli/conftest.py writes."""

import io
import json
from pathlib import Path

import polars as pl

from tests.support.commands import run_command
from tests.support.samples import TARGETS


def run_command_line(command_line, expected_returncode=0):
    result = run_command(*command_line.split())
    assert result.returncode == expected_returncode, result.stderr
    return result


def fit_shops(targets, options="", path="shops.csv"):
    """Run `cuvee fit` into the directory out, and return the command's result and its metrics.

    `targets` is separated by spaces. The other target columns of shops.csv are dropped.
    """
    drop_options = ""
    if path == "shops.csv":
        drop_options = " ".join(f"--drop {name}" for name in TARGETS.columns if name not in targets.split())
    result = run_command_line(f"fit {path} --target {targets} {drop_options} --effort fast --out out --force {options}")
    return result, json.loads(Path("out/metrics.json").read_text())


def predict_as_strings(arguments="shops.csv"):
    """Run `cuvee predict` with the model in the directory out, and return the printed table with string columns."""
    result = run_command_line(f"predict out {arguments}")
    return pl.read_csv(io.StringIO(result.stdout), infer_schema=False)
