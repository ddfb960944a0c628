"""The `cuvee` command."""

import atexit
import gc
import io
import sys
import warnings
from collections.abc import Iterator
from typing import Annotated

import typer

from cuvee.cli import compile, demo, drift, evaluate, export, fit, inspect, predict, tune
from cuvee.errors import CuveeError, InterruptedWarning
from cuvee.utils.option_names import use_command_line_names
from cuvee.version import __version__

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
for _command in (
    demo.demo,
    inspect.inspect,
    fit.fit,
    tune.tune,
    predict.predict,
    evaluate.evaluate,
    drift.drift,
    export.export,
    compile.compile,
):
    app.command()(_command)

_MULTI_VALUE_OPTIONS = (
    "--target",
    "--drop",
    "--categorical",
    "--text",
    "--numeric",
    "--by",
    "--increasing",
    "--decreasing",
    "--keep",
    "--learners",
)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print(f"cuvee {__version__}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Learn from tables."""


def _expand_multi_value_options(arguments: list[str]) -> Iterator[str]:
    """Rewrite `TABLE --target A B` as `TABLE --target A --target B`, the only form that Typer accepts."""
    has_table = len(arguments) > 1 and (arguments[1] == "-" or not arguments[1].startswith("-"))
    option = ""
    value_count = 0
    for argument in arguments:
        if argument.startswith("--"):
            option = argument
            value_count = 0
        else:
            value_count += 1
            if value_count > 1 and has_table and option in _MULTI_VALUE_OPTIONS:
                yield option
        yield argument


def main(arguments: list[str] | None = None) -> None:
    """Run the command with `arguments`, which default to those of the process, and exit."""
    if arguments is None:
        # Imports create a million long-lived objects, and garbage collection over them takes a fifth of a short run.
        gc.set_threshold(200_000)
        atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that the terminal cannot encode
    try:
        # After Ctrl-C, a command exits instead of writing a partly trained model.
        with warnings.catch_warnings(action="error", category=InterruptedWarning), use_command_line_names():
            app(list(_expand_multi_value_options(sys.argv[1:] if arguments is None else arguments)), prog_name="cuvee")
    except InterruptedWarning:
        sys.exit(130)
    except (CuveeError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
