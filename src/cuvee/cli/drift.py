"""`cuvee drift`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cuvee.cli import shared
from cuvee.utils.files import resolve_model_path
from cuvee.utils.ownership import OutputOwner
from cuvee.workflow.output_directory import REPORT_FILES, check_output_directory


@shared.include_options(shared.declare_format_options)
def drift(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")] = Path("cuvee-drift"),
    force: shared.ForceOption = False,
    **shared_options: Any,
) -> None:
    """Compare a table with a model's training rows. Exit with 1 if it has drifted seriously."""
    options = shared.build_read_options(shared_options)
    owner = OutputOwner("drift", force)
    check_output_directory([resolve_model_path(model), table], out, REPORT_FILES, owner)
    from cuvee.model.serialization.model_file import read_model

    saved = read_model(model)

    from cuvee.workflow.evaluate import detect_file_drift

    report = detect_file_drift(saved, table, options, shared.print_to_stderr)
    shared.write_outputs(None, report, out, owner)
    if report.is_serious:
        raise SystemExit(1)
