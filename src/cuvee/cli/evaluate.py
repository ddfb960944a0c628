"""`cuvee evaluate`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cuvee.cli import shared
from cuvee.utils.files import resolve_model_path
from cuvee.utils.ownership import OutputOwner
from cuvee.workflow.output_directory import REPORT_FILES, check_output_directory


@shared.include_options(shared.declare_format_options)
@shared.include_options(shared.declare_report_options)
def evaluate(
    model: shared.ModelArgument,
    table: shared.TableArgument,
    out: Annotated[Path, Option(metavar="DIR", help="The output directory.")] = Path("cuvee-evaluation"),
    force: shared.ForceOption = False,
    **shared_options: Any,
) -> None:
    """Score a model on a table that has its target, and write report.html and metrics.json."""
    options = shared.build_read_options(shared_options)
    owner = OutputOwner("evaluate", force)
    check_output_directory([resolve_model_path(model), table], out, REPORT_FILES, owner)
    from cuvee.model.serialization.model_file import read_model

    saved = read_model(model)

    from cuvee.evaluation.model_evaluation import EvaluationOverrides
    from cuvee.workflow.evaluate import evaluate_file

    overrides = EvaluationOverrides(shared_options["metric"], shared_options["threshold"], shared_options["costs"])
    segment_columns = shared_options["by"] or ()
    report = evaluate_file(overrides.apply_to(saved), table, options, shared.print_to_stderr, segment_columns)
    shared.write_outputs(None, report, out, owner)
