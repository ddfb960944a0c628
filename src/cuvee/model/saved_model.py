"""The in-memory form of a model file's contents."""

from dataclasses import dataclass, field, replace
from typing import Any

from cuvee.data.schema.number.number_type import NumberType
from cuvee.errors import CuveeError
from cuvee.model.base import Model
from cuvee.model.decision import parse_costs, resolve_threshold
from cuvee.model.ensemble import Ensemble
from cuvee.model.metadata import TrainingMetadata
from cuvee.model.targets import TargetSpec
from cuvee.utils.invariants import check_invariant
from cuvee.utils.option_names import format_option

ESTIMATOR_NAMES = ("MLPRegressor", "MLPClassifier", "CuveeRegressor", "CuveeClassifier")


@dataclass(frozen=True)
class PredictionConfig:
    """Options that were given or inferred in training, and that prediction and evaluation reuse."""

    number_formats: dict[str, NumberType] = field(default_factory=dict)
    """The formats of the numeric targets and the weight column, by column name."""
    positive_index: int | None = None
    """The index of a binary ensemble's positive class. None for other models."""
    weight_column: str | None = None
    group_column: str | None = None
    time_column: str | None = None
    metric: str | None = None
    threshold: float | None = None
    costs: tuple[float, float] | None = None
    """The costs of a false positive and a false negative."""
    odds_factor: float = 1.0
    """The factor by which class weights have multiplied the positive class's odds."""

    @property
    def effective_positive_index(self) -> int:
        return 1 if self.positive_index is None else self.positive_index

    def with_decision_rule(self, target_spec: TargetSpec, threshold: Any, costs: Any) -> "PredictionConfig":
        """Return a copy with the new `threshold` or `costs`, or this config if both are None."""
        if threshold is None and costs is None:
            return self
        if not (target_spec.is_binary or (target_spec.is_multilabel and costs is None)):
            raise CuveeError(
                f"{format_option('costs')} applies only to two classes, and {format_option('threshold')} to two classes"
                f" or a multilabel target; the task is {target_spec.task_name}."
            )
        parsed_costs = None if costs is None else parse_costs(costs)
        return replace(self, threshold=resolve_threshold(threshold, parsed_costs, self.odds_factor), costs=parsed_costs)

    def validate(self, target_spec: TargetSpec) -> None:
        """Raise ValueError if a loaded option is invalid for `target_spec`."""
        for name, number_type in self.number_formats.items():
            check_invariant(number_type.is_valid(), f"column {name!a} has an invalid number format")
        check_invariant(
            self.positive_index in (0, 1, None), f"positive_index is {self.positive_index}; expected 0 or 1"
        )
        check_invariant(
            0 < self.odds_factor < float("inf"), f"odds_factor is {self.odds_factor}; expected a positive number"
        )
        self.with_decision_rule(target_spec, self.threshold, None)
        self.with_decision_rule(target_spec, None, self.costs)


@dataclass(frozen=True)
class SavedModel:
    """A fitted model, with the name, parameters and fitted attributes of the estimator that holds it."""

    estimator_name: str
    parameters: dict[str, Any]
    attributes: dict[str, Any]
    model: Model
    training_metadata: TrainingMetadata
    prediction_config: PredictionConfig

    def validate_names(self) -> None:
        """Raise CuveeError if a name or label has a lone surrogate, which no output format can store."""
        target_spec = self.model.target_spec
        for name in (*self.model.schema.column_names, *target_spec.names, *map(str, target_spec.prediction_labels)):
            if name.encode(errors="replace").decode() != name:
                raise CuveeError(f"The name {name!a} is not valid Unicode. Read the table with its correct encoding.")

    def validate(self) -> None:
        """Raise ValueError if the components are inconsistent. Kernels check no bounds, so call this after loading."""
        self.validate_names()
        model = self.model
        estimator_prefix = "Cuvee" if isinstance(model, Ensemble) else "MLP"
        expected_name = estimator_prefix + model.target_spec.estimator_suffix
        check_invariant(
            self.estimator_name == expected_name,
            f"the estimator is {self.estimator_name!a}; expected {expected_name!r}",
        )
        model.schema.validate()
        model.target_spec.validate()
        self.prediction_config.validate(model.target_spec)
        model.validate()
        self._validate_fingerprints()

    def _validate_fingerprints(self) -> None:
        fingerprints = self.training_metadata.fingerprints
        if fingerprints is None:
            return
        schema = self.model.schema
        for index in fingerprints.column_indices:
            name = schema.column_names[index]
            check_invariant(name in schema.column_types, f"the fingerprints use column {name!a}, which is not in use")
        fraction = fingerprints.sample_fraction
        check_invariant(0 < fraction <= 1, f"the fingerprints' sample_fraction is {fraction}; expected (0, 1]")
