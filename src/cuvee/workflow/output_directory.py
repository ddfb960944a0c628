"""The files of an output directory, and the checks that keep a command from overwriting the user's files."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from cuvee.errors import CuveeError
from cuvee.utils.files import (
    METRICS_FILENAME,
    MODEL_FILENAME,
    REPORT_FILENAME,
    TEST_PREDICTIONS_FILENAME,
    expand_user_path,
)
from cuvee.utils.option_names import format_option
from cuvee.utils.ownership import OutputOwner

CHECKPOINT_DIRECTORY_NAME = ".cuvee-trials"
"""The subdirectory that holds a search's finished trials until its model is written."""
REPORT_FILES = (REPORT_FILENAME, METRICS_FILENAME)
FIT_FILES = (MODEL_FILENAME, *REPORT_FILES, TEST_PREDICTIONS_FILENAME)
_ADVICE = "Choose another output path"


def check_output_paths(inputs: Iterable[Any], outputs: Iterable[Path], force: bool) -> None:
    """Refuse outputs that would alter one of `inputs` or, without `force`, replace a model or an ONNX graph.

    Inputs that are in memory or on standard input are skipped.
    """
    sources = [expand_user_path(source) for source in inputs if isinstance(source, str | os.PathLike) and source != "-"]
    for output in outputs:
        if blocker := next((parent for parent in output.parents if parent.is_file()), None):
            raise CuveeError(f"{blocker} is a file, so it cannot be the output directory. {_ADVICE}.")
        if output.suffix == ".parquet" and any(source.resolve() in output.resolve().parents for source in sources):
            raise CuveeError(f"{output} is inside the input directory, and would become part of it. {_ADVICE}.")
        if not output.exists():
            continue
        if any(source.exists() and output.samefile(source) for source in sources):
            raise CuveeError(f"{output} is also an input, and would be overwritten. {_ADVICE}.")
        if output.suffix in (".cuvee", ".onnx") and not force:
            raise CuveeError(
                f"{output} already exists. {_ADVICE}, or pass {format_option('force', True)} to replace it."
            )


def check_output_directory(inputs: Iterable[Any], directory: Path, names: Iterable[str], owner: OutputOwner) -> None:
    """Refuse, before any work is done, a directory in which `owner` may not write the files `names`."""
    outputs = [expand_user_path(directory) / name for name in names]
    check_output_paths(inputs, outputs, owner.force)
    owner.check_replaceable(outputs)
