"""`cuvee.tune`, and the entry points for `cuvee tune`.

The search modules import Optuna, which is optional, so they are imported only inside functions.
"""

import os
from concurrent.futures import Executor
from contextlib import AbstractContextManager
from importlib.util import find_spec
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from cuvee.errors import CuveeError, MissingExtraError
from cuvee.estimators.base import BaseCuveeEstimator
from cuvee.estimators.ensemble_base import BaseEnsembleEstimator
from cuvee.estimators.labeled_data import LabeledData
from cuvee.estimators.parameters import FitArguments, draw_seed
from cuvee.training.runner import Runner, open_runner
from cuvee.utils.option_names import format_option
from cuvee.utils.progress import ProgressBar
from cuvee.utils.threads import resolve_thread_count

if TYPE_CHECKING:
    from cuvee.estimators.tuning.study import HyperparameterSearch


def tune(
    model: Any,
    X: Any,
    y: Any,
    trials: int = 50,
    time_limit: float | None = None,
    executor: Executor | None = None,
    *,
    checkpoint: str | os.PathLike[str] | None = None,
    sample_weight: Any = None,
    groups: Any = None,
    time: Any = None,
    X_val: Any = None,
    y_val: Any = None,
) -> Any:
    """Search for better hyperparameters, and return a new, fitted estimator. This requires the `tune` extra.

    For `CuveeRegressor` and `CuveeClassifier`, the result is a weighted ensemble of the best trials, or of the untuned
    candidates if the gain is not significant. For `MLPRegressor` and `MLPClassifier`, it has the best trial's
    hyperparameters. Unless the time limit is reached, the result depends on `model.random_state`, but not on the
    number of workers or on interruptions.

    Parameters
    ----------
    model : CuveeRegressor, CuveeClassifier, MLPRegressor or MLPClassifier
        The estimator to tune. It is not modified. The first trials use its hyperparameters. An ensemble's `learners`
        and network overrides, such as `width`, apply to every trial.
    X : {array-like, dataframe, sparse matrix} of shape (n_samples, n_features)
        The features, in any format that `model.fit` accepts.
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        The target.
    trials : int, default=50
        The number of trials. All of an ensemble's untuned candidates are tried, even if there are more of them.
    time_limit : float, default=None
        The limit in seconds on the search and the final fit together. For an ensemble, it defaults to
        `model.time_limit`.
    executor : concurrent.futures.Executor, default=None
        The executor that runs the trials, such as Dask's `client.get_executor()`. By default they run on
        `model.n_jobs` local threads or, for an MLP with `n_jobs=None`, on all cores.
    checkpoint : str or path-like, default=None
        A directory in which to save finished trials. A call with the same data and parameters resumes from them, even
        if `trials` is larger. If `model.random_state` is None, the seed of the search is then fixed.
    sample_weight : array-like of shape (n_samples,), default=None
        Non-negative weights.
    groups : array-like of shape (n_samples,), default=None
        Group labels. All rows of a group are assigned to the same fold.
    time : array-like of shape (n_samples,), default=None
        Each row's date or number. Trials are then validated on the latest rows.
    X_val : {array-like, dataframe, sparse matrix} of shape (n_validation_samples, n_features), default=None
        Validation rows to use instead of folds of `X`. It cannot be combined with `groups` or `time`.
    y_val : array-like of shape (n_validation_samples,) or (n_validation_samples, n_targets), default=None
        The target of `X_val`.

    Returns
    -------
    tuned : estimator of the same class as `model`
        Its `trials_` lists each trial's `settings`, `state` ("complete", "dropped" or "diverged"), `first_loss`,
        `loss`, `seconds` and `share` of the model. An ensemble's `recipes` parameter holds the selected hyperparameters
        and their weights, so a later `fit` trains the same candidates.

    Examples
    --------
    >>> import cuvee
    >>> X, y = cuvee.datasets.load_wine_quality("red", return_X_y=True)
    >>> tuned = cuvee.tune(cuvee.CuveeRegressor("fast", random_state=0), X, y, trials=6)
    >>> len(tuned.trials_)
    6
    """
    search = _build_search(model, trials, time_limit, checkpoint)
    from cuvee.estimators.tuning.ensemble_search import tune_ensemble
    from cuvee.estimators.tuning.mlp_search import tune_mlp

    arguments = FitArguments(X, y, sample_weight, groups=groups, time=time, X_val=X_val, y_val=y_val)
    with _open_estimator_runner(model, time_limit, executor, "Tuning") as runner:
        if not isinstance(model, BaseEnsembleEstimator):
            return tune_mlp(model, arguments, search, runner)
        tuned = tune_ensemble(model, model._build_training_data(arguments), search, runner)
    tuned._warn_about_training_data(y)
    return tuned


def tune_labeled_data(
    model: BaseEnsembleEstimator,
    data: LabeledData,
    trials: int,
    time_limit: float | None,
    executor: Executor | None,
    checkpoint: str | os.PathLike[str] | None,
) -> Any:
    """Run `tune` on rows that are already parsed. The caller issues any warnings about `data`."""
    search = _build_search(model, trials, time_limit, checkpoint)
    from cuvee.estimators.tuning.ensemble_search import tune_ensemble

    with _open_estimator_runner(model, time_limit, executor, "Tuning") as runner:
        return tune_ensemble(model, model.encode_labeled_data(data), search, runner)


def refit_tuned_model(tuned: Any, data: LabeledData, time_limit: float | None, executor: Executor | None) -> Any:
    """Return a new estimator with the `recipes` of the ensemble `tuned`, fitted to `data`."""
    from cuvee.estimators.tuning.ensemble_search import refit_ensemble

    with _open_estimator_runner(tuned, time_limit, executor, "Training") as runner:
        return refit_ensemble(tuned, tuned.encode_labeled_data(data), draw_seed(tuned.random_state), runner)


def _build_search(
    estimator: Any, trial_count: int, time_limit: float | None, checkpoint_directory: str | os.PathLike[str] | None
) -> "HyperparameterSearch":
    """Check that Optuna is installed and that the arguments are valid, and return the search."""
    if find_spec("optuna") is None:
        raise MissingExtraError.from_extra("tune")
    from cuvee.estimators.tuning.study import HyperparameterSearch

    if not isinstance(estimator, BaseCuveeEstimator):
        raise CuveeError(f"tune takes one of Cuvee's estimators, not {type(estimator).__name__}.")
    if not isinstance(trial_count, Integral) or trial_count < 1:
        raise CuveeError(f"{format_option('trials')} must be a positive integer, not {trial_count!r}.")
    if time_limit is not None and not (isinstance(time_limit, Real) and time_limit > 0):
        raise CuveeError(f"{format_option('time_limit')} must be a positive number of seconds, not {time_limit!r}.")
    random_state = estimator.random_state
    if random_state is None and checkpoint_directory is not None:
        random_state = 0  # a search can resume only with the seed that it started with
    seed = draw_seed(random_state)
    estimator.validate_parameters()
    return HyperparameterSearch(trial_count, seed, checkpoint_directory)


def _open_estimator_runner(
    estimator: Any, time_limit: float | None, executor: Executor | None, progress_label: str
) -> AbstractContextManager[Runner]:
    """Open a runner with the thread count, progress setting and default time limit of `estimator`."""
    if isinstance(estimator, BaseEnsembleEstimator):
        n_jobs = estimator.n_jobs
        progress = estimator.progress
        time_limit = time_limit or estimator.time_limit
    else:
        # An MLP's defaults suit one short fit. For a search they mean all cores and an automatic progress bar.
        n_jobs = -1 if estimator.n_jobs is None else estimator.n_jobs
        progress = estimator.progress or None
    return open_runner(resolve_thread_count(n_jobs), time_limit, ProgressBar(progress, progress_label), executor)
