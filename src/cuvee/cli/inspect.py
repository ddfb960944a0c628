"""`cuvee inspect`"""

import json
from typing import Annotated, Any

import typer

from cuvee.cli import shared

_MAX_EXAMPLE_LENGTH = 24


@shared.include_options(shared.declare_read_options)
def inspect(
    table: shared.TableArgument,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
    **shared_options: Any,
) -> None:
    """Show how a file is read."""
    options = shared.build_read_options(shared_options)
    from cuvee.data.io.reader import read_file
    from cuvee.data.schema.summary import summarize_table

    summary = summarize_table(read_file(table, options), options)
    for line in summary["notices"]:
        shared.print_to_stderr(line)
    if as_json:
        print(json.dumps(summary, indent=1))
        return
    print(_describe_format(summary["form"]))
    print(
        f"{summary['rows']:,} rows and {len(summary['columns']):,} columns."
        f" {summary['repeated_rows']:,} rows repeat another."
    )
    _print_columns(summary["columns"])


def _describe_format(properties: dict[str, Any]) -> str:
    """Return the format's name, followed by its detected `properties`, such as the separator."""
    details = []
    for name, value in properties.items():
        if name == "header_line" and value is None:
            details.append("no header")
        elif name != "format":
            details.append(f"{name.replace('_', ' ')} {value!r}")
    format_name = properties["format"]
    title = format_name[0].upper() + format_name[1:]
    return f"{title}: {', '.join(details)}" if details else title


def _print_columns(columns: list[dict[str, Any]]) -> None:
    """Print a row for each column summary. Text from the file is never read as markup or control characters."""
    from rich import box, console, text
    from rich.table import Table

    table = Table("Column", "Type", "Missing", "Distinct", "Examples", box=box.SIMPLE_HEAD, pad_edge=False)
    for column in columns:
        examples = ", ".join(map(_truncate_example, column["examples"]))
        fields = (column["name"], column["type"], f"{column['missing_share']:.1%}", f"{column['distinct']:,}", examples)
        table.add_row(*(text.Text(_replace_unprintable(field), overflow="fold") for field in fields))
    console.Console().print(table)


def _truncate_example(example: str) -> str:
    return example if len(example) <= _MAX_EXAMPLE_LENGTH else example[: _MAX_EXAMPLE_LENGTH - 1] + "\u2026"


def _replace_unprintable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)
