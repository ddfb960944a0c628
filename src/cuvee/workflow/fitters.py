"""Fitting an estimator with or without tuning, and connecting to a Dask cluster for either."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from sklearn.base import clone

from cuvee.errors import CuveeError, MissingExtraError
from cuvee.estimators.labeled_data import LabeledData
from cuvee.estimators.tuning.tune import refit_tuned_model, tune_labeled_data
from cuvee.utils.option_names import format_option

_REFIT_TIME_FRACTION = 0.35
_CONNECT_TIMEOUT_SECONDS = 10


@dataclass(frozen=True)
class Fitter:
    """Fits copies of an estimator with its parameters unchanged."""

    executor: Executor | None

    def fit_split(self, estimator: Any, data: LabeledData, split_count: int) -> Any:
        """Return a copy of `estimator` fitted to the training rows of one of `split_count` test splits."""
        return clone(estimator).fit_labeled_data(data, self.executor)

    def fit_final(self, estimator: Any, data: LabeledData, scored_estimator: Any) -> Any:
        """Return the estimator to save. `scored_estimator` is the last split's, or None if there was no split."""
        return clone(estimator).fit_labeled_data(data, self.executor)


@dataclass(frozen=True)
class Tuner(Fitter):
    """Runs a search for each split, so that no test row affects it, and refits the last one's choice on all rows."""

    trial_count: int
    checkpoint_directory: Path | None

    def fit_split(self, estimator: Any, data: LabeledData, split_count: int) -> Any:
        time_limit = estimator.time_limit
        split_time_limit = None if time_limit is None else time_limit * (1 - _REFIT_TIME_FRACTION) / split_count
        return self._tune(estimator, data, split_time_limit)

    def fit_final(self, estimator: Any, data: LabeledData, scored_estimator: Any) -> Any:
        time_limit = estimator.time_limit
        if scored_estimator is None:
            return self._tune(estimator, data, time_limit)
        refit_time_limit = None if time_limit is None else time_limit * _REFIT_TIME_FRACTION
        return refit_tuned_model(scored_estimator, data, refit_time_limit, self.executor)

    def _tune(self, estimator: Any, data: LabeledData, time_limit: float | None) -> Any:
        return tune_labeled_data(
            estimator, data, self.trial_count, time_limit, self.executor, self.checkpoint_directory
        )


@contextmanager
def open_dask_executor(scheduler: str | None) -> Iterator[Executor | None]:
    """Yield an executor on the Dask scheduler at the address `scheduler`, or None if that is None."""
    if scheduler is None:
        yield None
        return
    if find_spec("distributed") is None:
        raise MissingExtraError.from_extra("dask")
    from distributed import Client
    from distributed.comm import resolve_address

    try:
        resolve_address(scheduler)  # a client that fails to resolve it would delay the process's exit
        client = Client(scheduler, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise CuveeError(
            f"{format_option('scheduler')}: cannot reach a Dask scheduler at {scheduler} ({error}). Check the address."
        ) from None
    with client:
        yield client.get_executor()
