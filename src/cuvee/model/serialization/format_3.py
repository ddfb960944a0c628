"""The schema of format 3. It shares the parts of formats 1 and 2 that have not changed.

A field with a default may be absent.
"""

from typing import Literal

from cuvee.model.serialization import format_2
from cuvee.model.serialization.format_2 import Category, Ignored, Sparse


class Number(format_2.Number, tag="number"):
    words: tuple[str, ...] = ()


class Date(format_2.Date, tag="date"):
    is_dotted: bool = False
    words: tuple[str, ...] = ()


class Text(format_2.Text, tag="text"):
    normalization: Literal["letters", "signs", "accents"]


class Schema(format_2.Schema):
    columns: list[Number | Date | Category | Text | Sparse | Ignored]  # type: ignore[assignment]


class Usage(format_2.Usage):
    numbers: list[Number] = []  # type: ignore[assignment]  # noqa: RUF012


class Model(format_2.Model):
    schema: Schema
    usage: Usage
