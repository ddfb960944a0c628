"""The input of an ensemble's training, before and after encoding."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from cuvee.data.schema.schema import Table
from cuvee.engine.data import ArrayDataset
from cuvee.features.binning import coarsen_encoder, rebin_data
from cuvee.features.encoder import TableEncoder
from cuvee.features.fingerprints import RowFingerprints
from cuvee.features.nested_target_encoding import NestedTargetEncoder
from cuvee.training.targets import EncodedTargets
from cuvee.utils.arrays import Float32Array, Float64Array, IndexArray


def normalize_weights(weights: Float64Array | None) -> Float32Array | None:
    """Scale sample weights to mean 1, in the engine's precision."""
    return None if weights is None else (weights / weights.mean()).astype(np.float32)


@dataclass(frozen=True)
class ValidationData:
    """The user's own validation rows, which replace the folds."""

    table: Table
    y: Any
    weights: Float64Array | None


@dataclass(frozen=True)
class TrainingData:
    """Everything that an ensemble is fitted to, validated but not yet encoded. Each array has shape (rows,)."""

    table: Table
    targets: EncodedTargets
    weights: Float64Array | None = None
    """The product of the sample weights and `class_weight_factors`."""
    groups: IndexArray | None = None
    times: Any = None
    validation: ValidationData | None = None
    class_weight_factors: Float64Array | None = None
    monotonic_constraints: Mapping[str, int] = field(default_factory=dict)
    """By column name, 1 if the scores may only increase with it, or -1 if they may only decrease."""
    group_column: str | None = None
    time_column: str | None = None
    """The names under which a table to be evaluated may have the groups and the times."""

    def compute_baseline_weights(self) -> Float32Array | None:
        """Return the weights without class weights, which would distort the base rate that the baselines predict."""
        if self.weights is None or self.class_weight_factors is None:
            return normalize_weights(self.weights)
        return normalize_weights(self.weights / self.class_weight_factors)

    def take(self, row_indices: IndexArray) -> Self:
        """Return a subset of the training rows."""

        def select(values: Any) -> Any:
            return None if values is None else values[row_indices]

        return replace(
            self,
            table=self.table[row_indices],
            targets=replace(self.targets, values=self.targets.values[row_indices]),
            weights=select(self.weights),
            groups=select(self.groups),
            times=select(self.times),
            class_weight_factors=select(self.class_weight_factors),
        )


@dataclass(frozen=True)
class ValidationSplit:
    """The rows that one fold model is trained and validated on."""

    held_out_mask: NDArray[np.bool_] | None
    """The training rows that it must not see, or None if it trains on all of them."""
    data: ArrayDataset
    """The dataset that holds the validation rows: the training rows, or the user's validation rows."""
    validation_indices: IndexArray

    def get_training_indices(self, row_count: int) -> IndexArray:
        if self.held_out_mask is None:
            return np.arange(row_count, dtype=np.int64)
        return np.flatnonzero(~self.held_out_mask)


@dataclass(frozen=True)
class EncodedDataset:
    """The encoded training rows and their splits, which every candidate shares."""

    encoder: TableEncoder
    data: ArrayDataset
    targets: EncodedTargets
    initial_bias: Float64Array
    splits: list[ValidationSplit]
    reuses_fold_models: bool
    """Whether fold models may join the ensemble. If not, every candidate must be refitted on all the rows."""
    fingerprints: RowFingerprints
    repeated_identifier: str | None
    nested_target_encoding: NestedTargetEncoder | None
    """None for a table that is too large for trees."""
    monotonic_constraints: IndexArray
    """Shape (dense inputs,): 1, -1 or 0."""

    @property
    def constrained_columns(self) -> set[str]:
        """The columns that have a monotonic constraint."""
        features = [self.encoder.features[index] for index in np.flatnonzero(self.monotonic_constraints)]
        return {feature.column for feature in features if feature.column is not None}

    def get_validation_targets(self, row_indices: IndexArray) -> tuple[Float32Array, Float64Array]:
        """Return the encoded targets and the weights of some validation rows."""
        validation = self.splits[0].data
        assert validation.targets is not None
        if validation.weights is None:
            return validation.targets[row_indices], np.ones(len(row_indices))
        return validation.targets[row_indices], validation.weights[row_indices].astype(np.float64)

    def coarsen_bins(self, bin_count: int) -> Self:
        """Return the same rows in about `bin_count` bins, if that is fewer. 0 leaves the bins as they are."""
        encoder = coarsen_encoder(self.encoder, bin_count) if bin_count else self.encoder
        if encoder is self.encoder:
            return self
        data = rebin_data(self.data, self.encoder, encoder)
        validation = self.splits[0].data
        validation = data if validation is self.data else rebin_data(validation, self.encoder, encoder)
        splits = [replace(split, data=validation) for split in self.splits]
        return replace(self, encoder=encoder, data=data, splits=splits)
