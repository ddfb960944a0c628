"""Running the `cuvee` command in this process, in the current directory."""

import contextlib
import io
import json
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest

from cuvee.cli.app import main
from cuvee.evaluation.report.document import Report


class CommandResult(NamedTuple):
    returncode: int
    stdout: str
    stderr: str


def run_command(*arguments):
    """Run a command without rendering its HTML report, which takes most of a small fit's time."""
    stdout = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True)
    stderr = io.StringIO()
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(stdout), contextlib.redirect_stderr(stderr):
        patch.setattr(Report, "to_html", lambda report: "<!doctype html>")
        with pytest.raises(SystemExit) as exit_info:
            main(list(map(str, arguments)))
    return CommandResult(exit_info.value.code, stdout.buffer.getvalue().decode(), stderr.getvalue())


def ensure_file(table, path):
    """Write a pandas dataframe to `path` and return that. Anything else is taken to be a path already."""
    if not isinstance(table, pd.DataFrame):
        return table
    table.to_csv(path, index=False)
    return path


def run_fit(table, *options, target="y"):
    """Run `cuvee fit` on a file or a dataframe into the directory m, and return its metrics and all its output."""
    result = run_command("fit", ensure_file(table, "train.csv"), "--target", target, "--out", "m", "--force", *options)
    assert result.returncode == 0, result.stderr
    return json.loads(Path("m/metrics.json").read_text()), result.stdout + result.stderr


def run_predict(table, *options):
    """Run `cuvee predict` with the model in the directory m, and return the printed table and the warnings."""
    result = run_command("predict", "m", ensure_file(table, "new.csv"), *options)
    assert result.returncode == 0, result.stderr
    return pd.read_csv(io.StringIO(result.stdout)), result.stderr


def save_for_commands(model):
    """Save `model` where `run_predict` looks for it."""
    model.save("m/model.cuvee")
