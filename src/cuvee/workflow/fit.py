"""`cuvee.fit`, which is also what `cuvee fit` and `cuvee tune` run."""

import os
import shutil
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from typing import Any

import polars as pl

from cuvee.data.io.options import ReadOptions
from cuvee.data.io.reader import read_source
from cuvee.data.io.writer import OutputChunk, encode_delimited
from cuvee.errors import CuveeError, MessageCallback, warn
from cuvee.estimators.base import get_default_parameters
from cuvee.estimators.ensemble_regressor import CuveeRegressor
from cuvee.evaluation.report.document import Report
from cuvee.model.serialization.model_file import serialize_model
from cuvee.utils.files import MODEL_FILENAME, TEST_PREDICTIONS_FILENAME, expand_user_path, write_files
from cuvee.utils.ownership import OutputOwner
from cuvee.workflow.fit_options import FitOptions
from cuvee.workflow.fit_pipeline import fit_and_evaluate
from cuvee.workflow.fitters import Fitter, Tuner, open_dask_executor
from cuvee.workflow.output_directory import CHECKPOINT_DIRECTORY_NAME, FIT_FILES, check_output_directory

_LIST_OPTIONS = ("drop", "by", "increasing", "decreasing", "categorical", "text", "numeric", "missing")
_OPTION_ALIASES = {"jobs": "n_jobs", "hidden": "width", "random_state": "seed"}
_INTERNAL_FIELD_NAMES = {"known_column_types", "is_verbatim", "targets", "estimator_parameters"}
"""The fields of `ReadOptions` and `FitOptions` that are not keyword options of `fit`."""


@dataclass(frozen=True, repr=False)
class FitResult:
    """The result of `cuvee.fit`."""

    model: Any
    """The estimator, trained on every row."""
    report: Report
    held_out: pl.DataFrame
    """Each test row's number from 1, its true target, and the prediction of a model that was not trained on it."""

    def save(self, folder: str | os.PathLike[str], *, force: bool = False) -> None:
        """Write `model.cuvee`, `report.html`, `metrics.json` and `held_out.csv`, all or none.

        Without `force`, an existing file is replaced only if it is the unmodified output of a fit.
        """
        directory = expand_user_path(folder)
        predictions_csv = b"".join(encode_delimited(iter([OutputChunk(self.held_out, [], False)])))
        contents = {
            directory / MODEL_FILENAME: serialize_model(self.model.to_saved_model()),
            directory / TEST_PREDICTIONS_FILENAME: predictions_csv,
        }
        write_files(contents | self.report.render_files(directory), OutputOwner("fit", force))

    def __repr__(self) -> str:
        return self.report.summary

    def _repr_html_(self) -> str:
        return self.report._repr_html_()


def fit(table: Any, target: str | list[str], **options: Any) -> FitResult:
    """Do what `cuvee fit` does: infer the task, score it on held-out rows, and train a model on every row.

    The result has `.model`, `.report` and `.held_out`. The command's warnings are `TableWarning`s.

    Parameters
    ----------
    table : a path, a dataframe, a dict of columns or a list of records
    target : a column's name, or a list of them
    **options
        Any option of the command, with underscores: such as `group="patient"`, `cv=5`, `drop=["id"]`, `metric="mae"`
        or `increasing=["income"]`. `test` may be a table. `trials` makes it `cuvee tune`. Also `executor`, and
        any parameter of the estimators. Nothing is written unless `out` names a directory. An earlier model there,
        or a file that no fit wrote, is replaced only with `force=True`.
    """
    return fit_with_callbacks(table, target, options, warn, lambda step: None)


def fit_with_callbacks(
    table: Any,
    target: str | list[str],
    options: dict[str, Any],
    on_warning: MessageCallback,
    on_progress: MessageCallback,
) -> FitResult:
    """Run `fit`, and report warnings to `on_warning` and the start of each stage to `on_progress`."""
    remaining = {_OPTION_ALIASES.get(name, name): value for name, value in options.items() if value is not None}
    remaining |= {name: _to_string_list(remaining[name]) for name in _LIST_OPTIONS if name in remaining}
    test = remaining.pop("test", None)
    trial_count = remaining.pop("trials", None)
    scheduler = remaining.pop("scheduler", None)
    output_path = remaining.pop("out", None)
    force = bool(remaining.pop("force", False))
    executor: Executor | None = remaining.pop("executor", None)
    read_options = ReadOptions(**_pop_options(remaining, ReadOptions))
    fit_option_values = _pop_options(remaining, FitOptions)
    if unknown_names := remaining.keys() - get_default_parameters(CuveeRegressor):
        raise CuveeError(f"fit has no option {min(unknown_names)!r}. It takes those of `cuvee fit`, with underscores.")
    fit_options = FitOptions(_to_string_list(target), estimator_parameters=remaining, **fit_option_values)

    output_directory = None
    checkpoint_directory = None
    if output_path is not None:
        output_directory = expand_user_path(output_path)
        check_output_directory([table, test], output_directory, FIT_FILES, OutputOwner("fit", force))
        checkpoint_directory = output_directory / CHECKPOINT_DIRECTORY_NAME if trial_count else None

    read_result = read_source(table, read_options, fit_options.targets)
    if checkpoint_directory and (finished_count := len(list(checkpoint_directory.glob("*/*.trial")))):
        on_progress(f"Resuming: {finished_count} finished trials are kept, if the table and the options are the same.")
    with open_dask_executor(scheduler) as dask_executor:
        executor = dask_executor or executor
        fitter = Tuner(executor, trial_count, checkpoint_directory) if trial_count else Fitter(executor)
        model, report = fit_and_evaluate(read_result, read_options, fit_options, test, on_warning, on_progress, fitter)
    report.command = "fit"
    result = FitResult(model, report, pl.DataFrame(report.test_prediction_columns))
    if output_directory is not None:
        result.save(output_directory, force=force)
    if checkpoint_directory is not None:
        shutil.rmtree(checkpoint_directory, ignore_errors=True)
    return result


def _pop_options(options: dict[str, Any], options_class: type[ReadOptions | FitOptions]) -> dict[str, Any]:
    """Remove and return the entries of `options` that are public fields of `options_class`."""
    names = [field.name for field in fields(options_class) if field.name not in _INTERNAL_FIELD_NAMES]
    return {name: options.pop(name) for name in names if name in options}


def _to_string_list(value: Any) -> list[str]:
    items = [value] if isinstance(value, str | int | float) else value
    return [str(item) for item in items]
