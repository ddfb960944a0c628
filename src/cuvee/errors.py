"""Cuvee's exception and warning classes."""

import sys
import warnings
from collections.abc import Callable
from typing import TypeAlias

MessageCallback: TypeAlias = Callable[[str], None]
"""A function that receives a warning or a progress message for the user."""


class CuveeError(ValueError):
    """The input or an option is invalid. The message names the cause and the fix."""


class DivergenceError(CuveeError):
    """The training loss grew without bound."""


class MissingExtraError(CuveeError, ImportError):
    """A feature needs an optional dependency that is not installed."""

    @classmethod
    def from_extra(cls, extra: str) -> "MissingExtraError":
        """Return an error that gives the command to install the package extra named `extra`."""
        return cls(f'This needs the extra "{extra}". In a clone of Cuvee, run: pip install ".[{extra}]"')


class InterruptedWarning(UserWarning):
    """Ctrl-C stopped a fit, and the model retains the training done until then."""


class TableWarning(UserWarning):
    """A line or a column was skipped, a value could not be parsed, or values differ from the training data."""


def warn(message: str, category: type[Warning] = TableWarning) -> None:
    """Emit `message` as a warning that is attributed to the innermost caller outside Cuvee."""
    frame = sys._getframe()
    depth = 1
    while frame.f_back and str(frame.f_globals.get("__package__")).partition(".")[0] == "cuvee":
        frame = frame.f_back
        depth += 1
    warnings.warn(message, category, stacklevel=depth)
