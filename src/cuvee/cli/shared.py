"""The options and the printing that commands share."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer

from cuvee.data.io.options import ReadOptions
from cuvee.utils.files import MODEL_FILENAME, write_files
from cuvee.utils.ownership import OutputOwner
from cuvee.workflow.output_directory import REPORT_FILES

Command = TypeVar("Command", bound=Callable[..., None])
TableArgument = Annotated[
    str, typer.Argument(metavar="TABLE", help="CSV, Excel, Parquet, JSON and others, or - for standard input.")
]
ModelArgument = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A .cuvee file, or the directory that holds model.cuvee.")
]
SeedOption = Annotated[
    int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="Seeds the split and the initial weights.")
]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace a model, or files that this command did not write.")
]
ThresholdOption = Annotated[
    float | None, typer.Option(min=0, max=1, metavar="P", help="The probability that decides for the positive class.")
]
JobsOption = Annotated[int, typer.Option(metavar="N", help="Threads; -1 is every core.")]


def include_options(source: Callable[..., None]) -> Callable[[Command], Command]:
    """Add the parameters of `source` to the signature that Typer reads. They arrive in the command's `**` argument."""

    def extend_signature(command: Command) -> Command:
        parameters = {
            name: parameter
            for name, parameter in signature(command).parameters.items()
            if parameter.kind != Parameter.VAR_KEYWORD
        }
        for name, parameter in signature(source).parameters.items():
            parameters.setdefault(name, parameter)
        keyword_parameters = [parameter.replace(kind=Parameter.KEYWORD_ONLY) for parameter in parameters.values()]
        vars(command)["__signature__"] = Signature(keyword_parameters)
        return command

    return extend_signature


def declare_format_options(
    separator: Annotated[
        str | None, typer.Option(metavar="TEXT", help="Between fields: characters, tab or space.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(metavar="CHAR", help="The decimal mark: . or ,")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="Such as cp1250 or shift_jis.")] = None,
    sheet: Annotated[
        str | None, typer.Option(metavar="NAME", help="The worksheet's name, or its number from 1.")
    ] = None,
    header: Annotated[
        int | None, typer.Option(metavar="LINE", help="The header's line number, or 0 if there is none.")
    ] = None,
    missing: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="Another value that means missing.")
    ] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy", help="Whether the day or the month comes first.")
    ] = None,
) -> None:
    """Declare the options of every command that reads a table."""


@include_options(declare_format_options)
def declare_read_options(
    categorical: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Read this column as categories.")
    ] = None,
    text: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Read this column as text.")] = None,
    numeric: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Read this column as numbers.")] = None,
) -> None:
    """Declare the options of the commands that infer column types, because they have no model."""


def declare_report_options(
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="For the verdict, such as mae or auc.")] = None,
    costs: Annotated[str | None, typer.Option(metavar="FP,FN", help="Of a false alarm and of a miss.")] = None,
    threshold: ThresholdOption = None,
    by: Annotated[list[str] | None, typer.Option(metavar="COLUMN...", help="Score each segment too.")] = None,
) -> None:
    """Declare the options of every command that writes a report."""


def build_read_options(arguments: dict[str, Any]) -> ReadOptions:
    """Return the reader's options among a command's `arguments`."""
    names = [field.name for field in fields(ReadOptions) if arguments.get(field.name) is not None]
    return ReadOptions(**{name: arguments[name] for name in names})


def print_to_stderr(text: str) -> None:
    print(text, file=sys.stderr)


def print_written_files(filenames: Sequence[str], output_directory: Path) -> None:
    print_to_stderr(f"Wrote {', '.join(filenames[:-1])} and {filenames[-1]} in {output_directory}")


def write_outputs(estimator: Any, report: Any, output_directory: Path, owner: OutputOwner) -> None:
    """Write `report`, and `estimator` unless it is None, and print the report's summary."""
    from cuvee.model.serialization.model_file import serialize_model

    contents = {}
    if estimator is not None:
        contents[output_directory / MODEL_FILENAME] = serialize_model(estimator.to_saved_model())
    contents |= report.render_files(output_directory)
    write_files(contents, owner)
    print(report.summary)
    filenames = REPORT_FILES if estimator is None else (MODEL_FILENAME, *REPORT_FILES)
    print_written_files(filenames, output_directory)
