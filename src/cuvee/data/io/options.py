"""The options that control how a file is read, and the matching of column names that options refer to."""

import difflib
import unicodedata
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

from cuvee.data.number_parsing import DURATION_UNIT
from cuvee.errors import CuveeError
from cuvee.utils.option_names import format_option

_MAX_LISTED_NAME_COUNT = 12


class FittedColumnType(Protocol):
    """The type of one of a model's columns. A category type also has `categories`, and a number type a `unit`."""

    @property
    def name(self) -> str: ...


@dataclass(frozen=True)
class ReadOptions:
    """The options that `read_table` documents, and two that a model sets: `known_column_types` and `is_verbatim`."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    missing: Sequence[str] = ()
    categorical: Collection[str] = ()
    date_order: str | None = None
    text: Collection[str] = ()
    """Columns to learn from as text."""
    numeric: Collection[str] = ()
    """Columns to use as numbers, even if they resemble identifiers, codes or dates."""
    known_column_types: Mapping[str, FittedColumnType] = field(default_factory=dict)
    """The type of each of a model's columns, by name. A row that has over half of these names is the header."""
    is_verbatim: bool = False
    """Whether the rows will be written out again, so that each value and each sparse row must be preserved."""

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise CuveeError(f"{format_option('decimal')} must be '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, "dmy", "mdy"):
            raise CuveeError(f"{format_option('date_order')} must be dmy or mdy, not {self.date_order!r}.")
        if self.header is not None and self.header < 0:
            raise CuveeError(
                f"{format_option('header')} must be the header's line number, or 0 if there is none; got {self.header}."
            )

    def with_model_schema(
        self, column_types: Mapping[str, FittedColumnType], missing: Sequence[str] = ()
    ) -> "ReadOptions":
        """Return the options for reading verbatim with a model's `column_types` and its `missing` markers."""
        return replace(self, known_column_types=column_types, missing=[*missing, *self.missing], is_verbatim=True)

    def requires_plain_numbers(self, name: str) -> bool:
        """Return whether the user or the model treats column `name` as numbers, so that no date format applies."""
        if name in self.numeric:
            return True
        column_type = self.known_column_types.get(name)
        if column_type is None or column_type.name != "number":
            return False
        return getattr(column_type, "unit", None) != DURATION_UNIT


DEFAULT_READ_OPTIONS = ReadOptions()


def normalize_name(name: str) -> str:
    """Return a column `name` in Unicode NFC, stripped, with spaces for its line breaks and no-break spaces."""
    return unicodedata.normalize("NFC", name).replace("\r\n", " ").replace("\n", " ").replace("\xa0", " ").strip()


def check_columns_exist(requested_names: Iterable[str], column_names: Sequence[str], option: str) -> None:
    """Check that each of `requested_names` is in `column_names`. The error starts with the formatted `option`."""
    for name in requested_names:
        if name not in column_names:
            raise CuveeError(f"{option}: there is no column {name!r}. {_suggest_columns(name, column_names)}")


def _suggest_columns(unknown_name: str, column_names: Sequence[str]) -> str:
    """Return a sentence that lists the `column_names` most similar to `unknown_name`, or else the first few."""
    names_by_lowercase = {name.lower(): name for name in column_names}
    matches = difflib.get_close_matches(unknown_name.lower(), names_by_lowercase, n=3, cutoff=0.5)
    if matches:
        return f"The nearest names are {', '.join(repr(names_by_lowercase[match]) for match in matches)}."
    return f"The columns begin {', '.join(map(repr, column_names[:_MAX_LISTED_NAME_COUNT]))}."
