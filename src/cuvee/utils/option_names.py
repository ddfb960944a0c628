"""Option names for errors and warnings, as the caller spells them: parameters in Python, flags on the command line."""

from collections.abc import Iterator
from contextlib import contextmanager

# A module variable, not a context variable, because worker threads format messages too.
_is_command_line = False


@contextmanager
def use_command_line_names() -> Iterator[None]:
    """Make `format_option` return flags, in every thread, until the block ends."""
    global _is_command_line
    previous = _is_command_line
    _is_command_line = True
    try:
        yield
    finally:
        _is_command_line = previous


def format_option(name: str, value: object = None) -> str:
    """Format the option whose Python name is `name`, followed by `value` unless that is None.

    | Arguments               | Python             | Command line       |
    |-------------------------|--------------------|--------------------|
    | `"date_order"`          | `date_order`       | `--date-order`     |
    | `"date_order", "dmy"`   | `date_order="dmy"` | `--date-order dmy` |
    | `"force", True`         | `force=True`       | `--force`          |
    """
    if _is_command_line:
        flag = "--" + name.replace("_", "-")
        if value is None or value is True:
            return flag
        return f"{flag} {value}"
    if value is None:
        return name
    if isinstance(value, str):
        return f'{name}="{value}"'
    return f"{name}={value}"
