"""`cuvee demo`"""

import importlib
import warnings
from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer

from cuvee.cli import shared
from cuvee.errors import CuveeError, TableWarning
from cuvee.utils.files import MODEL_FILENAME
from cuvee.utils.ownership import OutputOwner
from cuvee.workflow.output_directory import REPORT_FILES, check_output_directory


class DemoName(StrEnum):
    BLEND = auto()
    REGRESSION = auto()
    CLASSIFICATION = auto()
    IMBALANCE = auto()


def demo(
    name: Annotated[DemoName, typer.Argument(help="Which demo to run.")] = DemoName.BLEND,
    seed: shared.SeedOption = 0,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The output directory; a new one by default.")] = None,
    force: shared.ForceOption = False,
    verbose: Annotated[bool, typer.Option("--verbose", help="In the classification demo, print every batch.")] = False,
) -> None:
    """Train on the UCI white wine data."""
    if verbose and name != DemoName.CLASSIFICATION:
        raise CuveeError("--verbose applies only to the classification demo.")
    output_directory = out or _find_default_directory(name, force)
    owner = OutputOwner("fit", force)
    check_output_directory([], output_directory, [MODEL_FILENAME, *REPORT_FILES], owner)
    demo_options = {"print_batches": True} if verbose else {}
    run_demo = importlib.import_module(f"cuvee.demos.{name}_demo").run_demo
    with warnings.catch_warnings(action="ignore", category=TableWarning):  # a few wines are far outside the others
        model, report = run_demo(seed, print, **demo_options)
    shared.write_outputs(model, report, output_directory, owner)


def _find_default_directory(name: str, force: bool) -> Path:
    """Return `cuvee-demo-NAME`, followed by the first free number if it exists and `force` is false."""
    directory = Path(f"cuvee-demo-{name}")
    number = 1
    while directory.exists() and not force:
        number += 1
        directory = Path(f"cuvee-demo-{name}-{number}")
    return directory
