"""The examples in the README, the docs and the notebook run as written."""

import json
import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from cuvee.cli.app import app, main

pytestmark = pytest.mark.usefixtures("in_temporary_directory")

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK_PATTERN = re.compile(r"```(python|console)\n(.*?)```", re.DOTALL)
OPTIONAL_IMPORT_PATTERN = re.compile(r"^import (shap|mlflow)$", re.MULTILINE)
COMMAND_PATTERN = re.compile(r"^\$ cuvee (.*)", re.MULTILINE)
RELATIVE_LINK_PATTERN = re.compile(r"\]\((?!https:)([^)#]+)")


# .ci/run selects a page by this id, with -k how-to.
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run_and_relative_links_resolve(page, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    text = page.read_text("utf-8")
    broken_links = [link for link in RELATIVE_LINK_PATTERN.findall(text) if not (page.parent / link).exists()]
    assert broken_links == []

    if "import onnxruntime" in text:
        pytest.importorskip("onnxruntime")
    namespace = {}
    for language, code in CODE_BLOCK_PATTERN.findall(text):
        if language == "python":
            for module_name in OPTIONAL_IMPORT_PATTERN.findall(code):
                pytest.importorskip(module_name)
            exec(code, namespace)
        for command_line in COMMAND_PATTERN.findall(code):
            with pytest.raises(SystemExit) as exit_info:
                main(shlex.split(command_line))
            assert exit_info.value.code == 0, command_line


def test_notebook_runs():
    pytest.importorskip("onnxruntime")
    cells = json.loads((ROOT / "docs" / "wine.ipynb").read_text("utf-8"))["cells"]
    code_blocks = ["".join(cell["source"]) for cell in cells if cell["cell_type"] == "code"]

    exec("\n".join(code_blocks), {})

    assert Path("wine.onnx").exists()


def test_command_reference_lists_every_flag():
    reference = (ROOT / "docs" / "commands.md").read_text("utf-8")
    parameters = [parameter for command in get_command(app).commands.values() for parameter in command.params]
    flags = {name for parameter in parameters for name in parameter.opts if name.startswith("--")}
    assert "--target" in flags
    assert [flag for flag in sorted(flags) if f"`{flag}" not in reference] == []
