"""The table in which each metric is defined once, for option parsing, the bootstrap, baselines and metrics.json."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np

from cuvee.engine.workspace import Loss
from cuvee.errors import CuveeError
from cuvee.evaluation import metric_functions as functions
from cuvee.evaluation.metric_functions import MetricContext
from cuvee.evaluation.scoring import Metric, MetricSet, RankingMetric
from cuvee.model.baselines import PointEstimator
from cuvee.model.saved_model import SavedModel
from cuvee.utils.arrays import Float64Array
from cuvee.utils.option_names import format_option


@dataclass(frozen=True)
class MetricDefinition:
    """A metric's formula, names and domain, and the losses and baselines that match it."""

    key: str
    """Its name in metrics.json and in the `metric` option."""
    title: str
    task: Literal["regression", "classification", "binary"]
    """A "classification" metric applies to binary targets too."""
    compute_row_values: Callable[[MetricContext, Any, Float64Array], Any]
    finalize: Callable[[MetricContext, Any], Any] = lambda context, mean: mean
    """Converts the weighted mean of the row values, or a ranking metric's class weights by rank, to the score."""
    aliases: tuple[str, ...] = ()
    greater_is_better: bool = False
    is_fraction: bool = False
    is_ranking: bool = False
    is_selectable: bool = True
    """Whether the `metric` option accepts it."""
    is_in_domain: Callable[[Float64Array], Any] | None = None
    """Returns a mask of the target values for which it is defined. None accepts every value."""
    default_for_losses: tuple[str, ...] = ()
    """The training losses for which it is the default metric."""
    point_estimator: PointEstimator | None = None
    """The summary of a predictive distribution that minimizes it."""
    baseline_loss: str = "squared_error"
    """The loss of baselines that are cross-validated on the test rows."""

    def bind(self, context: MetricContext) -> Metric:
        """Return the metric with the parameters in `context`."""
        metric_class = RankingMetric if self.is_ranking else Metric
        return metric_class(
            key=self.key,
            title=self.title,
            compute_row_values=partial(self.compute_row_values, context),
            finalize=partial(self.finalize, context),
            is_fraction=self.is_fraction,
            greater_is_better=self.greater_is_better,
        )


_DEFINITIONS = (
    MetricDefinition(
        "rmse",
        "RMSE",
        "regression",
        functions.compute_squared_errors,
        finalize=lambda context, mean: np.sqrt(mean) * context.target_scale,
        point_estimator=functions.compute_mean,
    ),
    MetricDefinition(
        "scaled_rmse",
        "RMSE over standard deviation",
        "regression",
        functions.compute_standardized_squared_errors,
        finalize=lambda context, mean: np.sqrt(mean),
        is_selectable=False,
    ),
    MetricDefinition(
        "mae",
        "MAE",
        "regression",
        functions.compute_absolute_errors,
        default_for_losses=("absolute_error", "huber"),
        point_estimator=functions.compute_median,
    ),
    MetricDefinition(
        "rmsle",
        "RMSLE",
        "regression",
        functions.compute_squared_log_errors,
        finalize=lambda context, mean: np.sqrt(mean),
        is_in_domain=lambda y: y >= 0,
        default_for_losses=("squared_log_error",),
        point_estimator=functions.compute_log_mean,
    ),
    MetricDefinition(
        "mape",
        "MAPE",
        "regression",
        functions.compute_relative_errors,
        is_fraction=True,
        is_in_domain=lambda y: y != 0,
        point_estimator=functions.compute_inverse_weighted_median,
    ),
    MetricDefinition(
        "poisson_deviance",
        "Poisson deviance",
        "regression",
        partial(functions.compute_deviances, power=1),
        aliases=("poisson",),
        is_in_domain=lambda y: y >= 0,
        default_for_losses=("poisson",),
        point_estimator=functions.compute_mean,
        baseline_loss="poisson",
    ),
    MetricDefinition(
        "gamma_deviance",
        "Gamma deviance",
        "regression",
        partial(functions.compute_deviances, power=2),
        aliases=("gamma",),
        is_in_domain=lambda y: y > 0,
        default_for_losses=("gamma",),
        point_estimator=functions.compute_mean,
    ),
    MetricDefinition(
        "tweedie_deviance",
        "Tweedie deviance",
        "regression",
        functions.compute_deviances,
        aliases=("tweedie",),
        is_in_domain=lambda y: y >= 0,
        default_for_losses=("tweedie",),
        point_estimator=functions.compute_mean,
    ),
    MetricDefinition(
        "pinball_loss",
        "Pinball loss",
        "regression",
        functions.compute_pinball_losses,
        default_for_losses=("quantile",),
        point_estimator=functions.compute_median,
        baseline_loss="quantile",
    ),
    MetricDefinition("log_loss", "Log loss", "classification", functions.compute_log_losses, aliases=("logloss",)),
    MetricDefinition(
        "accuracy",
        "Accuracy",
        "classification",
        functions.compute_accuracies,
        greater_is_better=True,
        is_fraction=True,
        is_selectable=False,
    ),
    MetricDefinition(
        "roc_auc",
        "AUC",
        "binary",
        functions.select_positive_scores,
        finalize=functions.compute_roc_auc,
        aliases=("auc",),
        greater_is_better=True,
        is_ranking=True,
    ),
    MetricDefinition(
        "average_precision",
        "Average precision",
        "binary",
        functions.select_positive_scores,
        finalize=functions.compute_average_precision,
        greater_is_better=True,
        is_ranking=True,
    ),
)
METRICS = {definition.key: definition for definition in _DEFINITIONS}


def compute_metric(
    key: str, y_true: Any, y_pred: Float64Array, weights: Float64Array | None, context: MetricContext | None = None
) -> float:
    """Return the score of the metric `key`. The arrays have the shapes that `metric_functions` describes."""
    row_weights = np.ones(len(y_true)) if weights is None else weights
    return METRICS[key].bind(context or MetricContext()).compute_score(y_true, y_pred, row_weights)


def parse_metric_name(name: Any, is_classification: bool, is_binary: bool) -> str:
    """Return the key of the metric `name`, or raise CuveeError if it does not apply to such a target."""
    tasks = {"classification" if is_classification else "regression"}
    if is_binary:
        tasks.add("binary")
    applicable = [definition for definition in _DEFINITIONS if definition.is_selectable and definition.task in tasks]
    normalized_name = str(name).strip().lower().replace("-", "_").replace(" ", "_")
    for definition in applicable:
        if normalized_name in (definition.key, *definition.aliases):
            return definition.key
    keys = ", ".join(definition.key for definition in applicable)
    raise CuveeError(f"{format_option('metric', name)} does not apply to this target, which takes {keys}.")


def resolve_metric_key(saved_model: SavedModel) -> str:
    """Return the key of the metric that the user set, or else of the one that matches the training loss."""
    target_spec = saved_model.model.target_spec
    if name := saved_model.prediction_config.metric:
        return parse_metric_name(name, target_spec.is_classification, target_spec.is_binary)
    if target_spec.is_classification:
        return "log_loss"
    loss = saved_model.parameters.get("loss")
    return next((definition.key for definition in _DEFINITIONS if loss in definition.default_for_losses), "rmse")


def get_optimal_point_estimator(saved_model: SavedModel) -> PointEstimator | None:
    """Return the metric's point estimator, or None if the baselines were already trained for that metric."""
    definition = METRICS[resolve_metric_key(saved_model)]
    if definition.baseline_loss == saved_model.parameters.get("loss") == "quantile":
        return None
    return definition.point_estimator


def build_baseline_loss(saved_model: SavedModel) -> Loss:
    """Return the loss for baselines that are cross-validated on the test rows."""
    name = METRICS[resolve_metric_key(saved_model)].baseline_loss
    if name == "quantile":
        return Loss(name, saved_model.parameters.get("quantile", 0.5))
    return Loss(name)


def build_metric_set(saved_model: SavedModel, y_true: Any, positive_index: int | None) -> MetricSet:
    """Return a report's metrics. `positive_index` is the positive class's index in the test labels, if any."""
    definition = METRICS[resolve_metric_key(saved_model)]
    if definition.task == "regression":
        return _build_regression_metric_set(definition, saved_model.parameters, y_true)
    context = MetricContext(threshold=saved_model.prediction_config.threshold, positive_index=positive_index)
    can_rank = positive_index is not None and 0 < np.count_nonzero(y_true == positive_index) < len(y_true)
    if definition.is_ranking and not can_rank:
        raise CuveeError(f"{definition.title} needs test rows of both classes, but they all have the same class.")
    metrics = {key: METRICS[key].bind(context) for key in (definition.key, "accuracy", "log_loss", "roc_auc")}
    return MetricSet(
        headline_metric=metrics["accuracy"],
        primary_metric=metrics[definition.key],
        loss_metric=metrics["log_loss"],
        additional_metrics=(metrics["roc_auc"],) if can_rank else (),
    )


def _build_regression_metric_set(
    definition: MetricDefinition, parameters: dict[str, Any], y_true: Float64Array
) -> MetricSet:
    """Check that `y_true` is in the domain of `definition`, and bind the metrics to the scale of `y_true`."""
    if definition.is_in_domain is not None:
        invalid_values = y_true[~definition.is_in_domain(y_true)]
        if len(invalid_values):
            raise CuveeError(
                f"{definition.title} cannot judge a target of {invalid_values[0]:g}. Choose another metric."
            )
    scale = float(np.abs(y_true).max()) or 1.0
    context = MetricContext(
        target_scale=scale,
        target_deviations=np.where(np.ptp(y_true, axis=0) > 0, (y_true / scale).std(axis=0) * scale, 1),
        quantile=parameters.get("quantile", 0.5),
        tweedie_power=parameters.get("tweedie_power", 1.5),
    )
    primary_key = "scaled_rmse" if definition.key == "rmse" and y_true.shape[1] > 1 else definition.key
    headline_key = "pinball_loss" if definition.key == "pinball_loss" else "rmse"
    metrics = {key: METRICS[key].bind(context) for key in (primary_key, headline_key)}
    return MetricSet(
        headline_metric=metrics[headline_key], primary_metric=metrics[primary_key], loss_metric=metrics[primary_key]
    )
