"""The record of a model's training, which reports and later evaluations use."""

from dataclasses import dataclass, field
from typing import Any

from cuvee.features.fingerprints import RowFingerprints


@dataclass(frozen=True)
class TrainingHistory:
    """Learning curves at `epochs`, averaged over an ensemble's fold models. A curve that was not measured is empty."""

    epochs: list[float]
    loss: list[float]
    accuracy: list[float]
    validation_loss: list[float]
    validation_accuracy: list[float]
    chosen_epoch: float


@dataclass(frozen=True)
class Trial:
    """The result of one hyperparameter configuration in tuning. Losses are measured on validation rows."""

    settings: dict[str, Any]
    state: str
    """One of "complete", "diverged", or "dropped" if it was pruned after its first members."""
    first_loss: float | None
    """The loss of the first members, which decides pruning."""
    loss: float | None
    seconds: float
    share: float = 0.0
    """Its weight in the tuned model."""


@dataclass(frozen=True)
class TrainingMetadata:
    """Facts about a fit that prediction does not need."""

    history: TrainingHistory
    fingerprints: RowFingerprints | None
    trials: list[Trial] = field(default_factory=list)
    repeated_identifier_column: str | None = None
    """An identifier column whose values repeat, and whose rows with one value have similar targets."""
