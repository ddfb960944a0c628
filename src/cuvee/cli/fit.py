"""`cuvee fit`"""

from enum import Enum, StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cuvee.cli import shared
from cuvee.errors import CuveeError
from cuvee.utils.files import (
    expand_user_path,
)
from cuvee.utils.ownership import OutputOwner
from cuvee.workflow.output_directory import FIT_FILES, check_output_directory

Task = StrEnum("Task", "regression classification ordinal multilabel")
Effort = StrEnum("Effort", "fast default best")
Precision = StrEnum("Precision", "auto float32 bfloat16")
Loss = StrEnum("Loss", "squared_error absolute_error huber quantile poisson tweedie gamma squared_log_error")


@shared.include_options(shared.declare_read_options)
@shared.include_options(shared.declare_report_options)
def fit(
    table: shared.TableArgument,
    target: Annotated[list[str], Option(metavar="COLUMN...", help="What to predict.")],
    task: Annotated[Task | None, Option(help="Instead of inferring it.")] = None,
    effort: Annotated[Effort | None, Option(help="More is slower and more accurate.")] = None,
    learners: Annotated[list[str] | None, Option(metavar="KIND...", help="Of network, ridge and trees.")] = None,
    time_limit: Annotated[float | None, Option(min=0.01, metavar="SECONDS", help="For each fit.")] = None,
    out: Annotated[Path | None, Option(metavar="DIR", help="The output directory; cuvee-NAME by default.")] = None,
    force: shared.ForceOption = False,
    seed: shared.SeedOption = 0,
    drop: Annotated[list[str] | None, Option(metavar="COLUMN", help="Do not predict from this.")] = None,
    group: Annotated[str | None, Option(metavar="COLUMN", help="Hold out rows that share this together.")] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="Test on the latest rows by this.")] = None,
    random_split: Annotated[bool, Option("--random-split", help="Even if the rows run in date order.")] = False,
    test: Annotated[str | None, Option(metavar="FILE", help="Score on this file.")] = None,
    cv: Annotated[int | None, Option(min=2, metavar="K", help="Score by K-fold cross-validation.")] = None,
    weight: Annotated[str | None, Option(metavar="COLUMN", help="Each row's weight.")] = None,
    class_weight: Annotated[str | None, Option(metavar="WEIGHTS", help="balanced, or such as yes=5,no=1.")] = None,
    positive: Annotated[str | None, Option(metavar="CLASS", help="Of two classes, the one to find.")] = None,
    order: Annotated[str | None, Option(metavar="A,B,C", help="Ordered classes, from the lowest.")] = None,
    loss: Annotated[Loss | None, Option(help="For regression.")] = None,
    quantile: Annotated[float | None, Option(help="For --loss quantile.")] = None,
    huber_delta: Annotated[float | None, Option(help="For --loss huber, in the target's units.")] = None,
    tweedie_power: Annotated[float | None, Option(help="For --loss tweedie; 1.5 by default.")] = None,
    increasing: Annotated[list[str] | None, Option(metavar="COLUMN...", help="Predictions only rise with it.")] = None,
    decreasing: Annotated[list[str] | None, Option(metavar="COLUMN...", help="Predictions only fall with it.")] = None,
    members: Annotated[int | None, Option(min=1, help="Blend this many networks, and no others.")] = None,
    hidden: Annotated[str | None, Option(metavar="15,15,15", help="Each hidden layer's width.")] = None,
    epochs: Annotated[float | None, Option(help="The maximum number of passes over the rows.")] = None,
    learning_rate: Annotated[float | None, Option(help="The peak rate; about 0.1 by default.")] = None,
    batch_size: Annotated[int | None, Option(min=1, help="Rows in a step.")] = None,
    dropout: Annotated[float | None, Option(help="The fraction of units dropped.")] = None,
    precision: Annotated[Precision | None, Option(help="Of matrix multiplication in training networks.")] = None,
    jobs: shared.JobsOption = -1,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="A Dask scheduler to train on.")] = None,
    **shared_options: Any,
) -> None:
    """Train on a table, and write model.cuvee, report.html, metrics.json and held_out.csv."""
    run_fit_command({name: value for name, value in locals().items() if name != "shared_options"} | shared_options)


def run_fit_command(arguments: dict[str, Any], trial_count: int | None = None) -> None:
    """Run `cuvee fit` with the parsed `arguments`, or `cuvee tune` if `trial_count` is given."""
    options = {name: value.value if isinstance(value, Enum) else value for name, value in arguments.items()}
    table = options.pop("table")
    target = options.pop("target")
    table_name = "model" if table == "-" else Path(table).name.split(".")[0]
    output_directory = expand_user_path(options["out"] or f"cuvee-{table_name}")
    options |= {"out": output_directory, "hidden": _parse_widths(options["hidden"]), "trials": trial_count}
    owner = OutputOwner("fit", options["force"])
    check_output_directory([table, options["test"]], output_directory, FIT_FILES, owner)  # before the slow imports

    from cuvee.engine.precompile import start_precompilation

    start_precompilation(options["jobs"])
    from cuvee.workflow.fit import fit_with_callbacks

    result = fit_with_callbacks(table, target, options, shared.print_to_stderr, shared.print_to_stderr)
    print(result.report.summary)
    shared.print_written_files(FIT_FILES, output_directory)


def _parse_widths(text: str | None) -> tuple[int, ...] | None:
    if text is None:
        return None
    if not all(part.strip().isdecimal() and int(part) > 0 for part in text.split(",")):
        raise CuveeError(f"--hidden must list positive whole numbers, such as 15,15,15, not {text!r}.")
    return tuple(map(int, text.split(",")))
