"""The MLP hyperparameters, and their defaults for each effort and table size. docs/blend.md gives the reasons."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from cuvee.model.targets import ClassificationTarget
from cuvee.training.learners.presets import select_by_row_count
from cuvee.training.targets import EncodedTargets

# The fields whose names are keys of `recipes`, so they must not change.
_PUBLIC_FIELDS = (
    "learning_rate",
    "epochs",
    "decay",
    "dropout",
    "bins",
    "embedding_rate",
    "embedding_decay",
    "scale_rate",
    "scale_decay",
)
# Values with which a member relies on fewer columns, and overfits more slowly.
_REGULARIZED_VALUES = {
    "learning_rate": 0.05,
    "decay": 0.1,
    "embedding_rate": 0.4,
    "embedding_decay": 0.1,
    "scale_rate": 12.0,
    "scale_decay": 0.5,
}
_HIDDEN_LAYER_COUNT = 3
_REFERENCE_ROW_COUNT = 3000  # the epochs, batch size and bin count are power laws of the table's size relative to this
_LARGE_TABLE_ROW_COUNT = 8000
_UNREGULARIZED_ROW_COUNT = 16_000  # from this size, a classifier gets no extra regularization


@dataclass(frozen=True)
class MLPHyperparameters:
    """The hyperparameters of one MLP candidate.

    `embedding_rate` and `scale_rate` are factors on `learning_rate`. Each weight decay is per unit of `learning_rate`.
    """

    fold_model_count: int = 1
    refit_model_count: int = 0
    hidden_layer_sizes: tuple[int, ...] = (64, 64, 64)
    epochs: float = 56.0
    """The length of the schedule, which the fold models may stop early."""
    validation_count: int = 20
    """The number of times that the fold models are validated during the schedule."""
    batch_size: int = 128
    learning_rate: float = 0.12
    dropout: float = 0.0
    bins: int = 48
    """The number of bins of each piecewise-linear embedding."""
    decay: float = 0.02
    """The weight decay of the hidden layers and the head."""
    embedding_width: int = 3
    embedding_rate: float = 0.2
    embedding_decay: float = 0.01
    scale_rate: float = 4.0
    """For the learned scale of each input, as is `scale_decay`."""
    scale_decay: float = 0.08
    head_scale: float = 1.0
    """A factor on the head's initial weights."""
    uses_whitening: bool = True
    precision: str = "auto"

    def get_settings(self) -> dict[str, float]:
        """Return the hyperparameters that tuning searches, under their names in `recipes`."""
        shape = {"width": self.hidden_layer_sizes[0], "depth": len(self.hidden_layer_sizes)}
        return shape | {name: getattr(self, name) for name in _PUBLIC_FIELDS}

    def replace_settings(self, settings: Mapping[str, Any]) -> Self:
        """Return a copy with the values in `settings`, whose keys are field names, "width", "depth" or "members".

        "width" is one size for all the hidden layers, or a tuple of sizes. "members" is the total number of fold
        models and refit models, which is divided in their current ratio.
        """
        changes = dict(settings)
        width = changes.pop("width", None)
        depth = changes.pop("depth", None)
        member_count = changes.pop("members", None)
        if isinstance(width, tuple):
            changes["hidden_layer_sizes"] = width
        elif width or depth:
            layer_size = int(width or self.hidden_layer_sizes[0])
            layer_count = depth or len(self.hidden_layer_sizes)
            changes["hidden_layer_sizes"] = (layer_size,) * layer_count
        if member_count:
            refit_count = member_count * self.refit_model_count // (self.fold_model_count + self.refit_model_count)
            changes["refit_model_count"] = refit_count
            changes["fold_model_count"] = member_count - refit_count
        return replace(self, **changes)


def build_mlp_presets(effort: str, targets: EncodedTargets) -> list[MLPHyperparameters]:
    """Return the hyperparameters of the default candidates, the required one first."""
    row_count = len(targets.values)
    is_classification = isinstance(targets.target_spec, ClassificationTarget)
    base = _build_base_preset(row_count, targets.output_count)
    regularization = 0.0
    if is_classification:
        # Log loss penalizes overconfidence, which is a risk until there are many rows.
        regularization = float(np.clip(math.log(_UNREGULARIZED_ROW_COUNT / row_count, 3), 0, 1))
    if effort == "fast":
        return [_regularize_preset(_build_fast_preset(base, row_count), strength=regularization / 2)]
    if effort == "default":
        return [_regularize_preset(_build_default_preset(base, row_count, is_classification), strength=regularization)]
    return _build_best_presets(base, row_count, regularization)


def _build_base_preset(row_count: int, output_count: int) -> MLPHyperparameters:
    """Return the hyperparameters that each effort's presets modify."""
    if row_count > 200_000:
        width = 128
    elif output_count > 16:
        width = 96
    else:
        width = 64
    relative_size = row_count / _REFERENCE_ROW_COUNT
    return MLPHyperparameters(
        fold_model_count=select_by_row_count(row_count, {0: 8, 10_000: 4, 1_000_000: 2}),
        refit_model_count=select_by_row_count(row_count, {0: 8, 3000: 4, 1_000_000: 2}),
        hidden_layer_sizes=(width,) * _HIDDEN_LAYER_COUNT,
        epochs=max(56 * relative_size**-0.4, 4),
        batch_size=int(np.clip(round(8 * relative_size**0.3) * 16, 16, 1024)),  # a multiple of 16
        bins=int(np.clip(48 * relative_size**0.3, 8, 128)),
    )


def _build_fast_preset(base: MLPHyperparameters, row_count: int) -> MLPHyperparameters:
    return replace(
        _scale_preset(base, width_factor=0.5),
        fold_model_count=select_by_row_count(row_count, {0: 4, 2000: 2}),
        refit_model_count=2,
        epochs=base.epochs / 2.5,
        validation_count=10,
        uses_whitening=False,  # in so few steps, it costs more time than it saves
    )


def _build_default_preset(base: MLPHyperparameters, row_count: int, is_classification: bool) -> MLPHyperparameters:
    # Regression uses all 8 folds on larger tables, because prediction intervals need many out-of-fold errors.
    four_fold_row_count = 800 if is_classification else 1500
    # In an ensemble with trees, a small table needs no wider layers.
    width_factor = 0.75 if row_count < _LARGE_TABLE_ROW_COUNT else 1
    return replace(
        _scale_preset(base, width_factor=width_factor),
        fold_model_count=select_by_row_count(row_count, {0: 8, four_fold_row_count: 4, 10_000: 2}),
    )


def _build_best_presets(base: MLPHyperparameters, row_count: int, regularization: float) -> list[MLPHyperparameters]:
    """Return a wide, a narrow, a smooth and, for a small table, a long-running preset."""
    is_large = row_count >= _LARGE_TABLE_ROW_COUNT
    wide = _scale_preset(base, width_factor=2 if is_large else 1.5, epoch_factor=1.5)
    narrow = _scale_preset(base, width_factor=0.75, epoch_factor=0.4 if is_large else 1)
    smooth = replace(base, bins=max(base.bins // 8, 4), dropout=0.1)
    presets = [
        _regularize_preset(wide, strength=regularization),
        _regularize_preset(narrow, strength=0.0 if regularization > 0.5 else 0.7),  # unlike the wide one, for diversity
        _regularize_preset(smooth, strength=regularization),
    ]
    if not is_large:
        long_running = replace(_scale_preset(base, epoch_factor=3), validation_count=30)
        presets.append(_regularize_preset(long_running, strength=regularization))
    return presets


def _scale_preset(
    preset: MLPHyperparameters, *, width_factor: float = 1, epoch_factor: float = 1
) -> MLPHyperparameters:
    hidden_layer_sizes = tuple(int(size * width_factor) for size in preset.hidden_layer_sizes)
    return replace(preset, hidden_layer_sizes=hidden_layer_sizes, epochs=preset.epochs * epoch_factor)


def _regularize_preset(preset: MLPHyperparameters, *, strength: float) -> MLPHyperparameters:
    """Interpolate geometrically between `preset`, at a `strength` of 0, and `_REGULARIZED_VALUES`, at 1."""
    changes = {
        name: getattr(preset, name) ** (1 - strength) * regularized_value**strength
        for name, regularized_value in _REGULARIZED_VALUES.items()
    }
    return replace(preset, **changes)
