"""The options of `cuvee fit` and `cuvee.fit`, apart from those of the reader."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from cuvee.data.io.options import check_columns_exist
from cuvee.errors import CuveeError
from cuvee.utils.option_names import format_option


@dataclass(frozen=True)
class FitOptions:
    """One field for each option of the command. `estimator_parameters` are passed to the estimator unchanged."""

    targets: Sequence[str]
    task: str | None = None
    drop: Sequence[str] = ()
    group: str | None = None
    time: str | None = None
    random_split: bool = False
    weight: str | None = None
    class_weight: Any = None
    positive: Any = None
    order: str | Sequence[Any] | None = None
    cv: int | None = None
    metric: str | None = None
    threshold: float | None = None
    costs: Any = None
    increasing: Sequence[str] = ()
    decreasing: Sequence[str] = ()
    by: Sequence[str] = ()
    seed: int = 0
    estimator_parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def has_task_specific_option(self) -> bool:
        """Whether a loss or a class order is given, either of which implies a task."""
        return "loss" in self.estimator_parameters or self.order is not None

    def resolve_requested_task(self) -> str | None:
        """Return the task that the options name or imply, or None if it is to be inferred."""
        if self.task:
            return self.task
        if "loss" in self.estimator_parameters:
            return "regression"
        return None if self.order is None else "ordinal"


def check_column_roles(options: FitOptions, column_names: list[str]) -> None:
    """Raise CuveeError if `options` name a column that is not in `column_names`, or contradict each other."""
    roles = {"drop": options.drop, "group": [options.group], "weight": [options.weight], "time": [options.time]}
    for role, names in roles.items():
        check_columns_exist(filter(None, names), column_names, format_option(role))
        _check_disjoint("target", options.targets, role, names)
    if options.random_split and options.time:
        raise CuveeError(
            f"{format_option('time')} and {format_option('random_split')} contradict each other. Give one."
        )
    check_columns_exist(options.targets, column_names, format_option("target"))
    check_columns_exist(options.by, column_names, format_option("by"))
    check_columns_exist(options.increasing, column_names, format_option("increasing"))
    check_columns_exist(options.decreasing, column_names, format_option("decreasing"))
    _check_disjoint("increasing", options.increasing, "decreasing", options.decreasing)


def _check_disjoint(
    first_option: str, first_names: Sequence[str], second_option: str, second_names: Sequence[str | None]
) -> None:
    for name in first_names:
        if name in second_names:
            raise CuveeError(
                f"{name!r} cannot be both {format_option(first_option)} and {format_option(second_option)}."
            )
