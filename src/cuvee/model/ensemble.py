"""A fitted ensemble: an encoder, members and their combiner, with extrapolation and prediction intervals."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cuvee.data.schema.schema import Schema, Table
from cuvee.engine.data import ArrayDataset
from cuvee.engine.pool import ObjectPool
from cuvee.errors import CuveeError
from cuvee.features.encoder import TableEncoder
from cuvee.features.out_of_distribution import OutOfDistributionCounter
from cuvee.features.transformers.term_projection import TermProjection
from cuvee.model.base import Model
from cuvee.model.baselines import Baselines, PointEstimator
from cuvee.model.combiner import Combiner
from cuvee.model.explainer import Explainer
from cuvee.model.extrapolation import TrendExtrapolator, apply_trend_offsets
from cuvee.model.intervals import IntervalModel
from cuvee.model.members.base import Member
from cuvee.model.single_row import SingleRowEnsemble
from cuvee.model.targets import RegressionTarget, TargetSpec
from cuvee.utils.arrays import Float64Array
from cuvee.utils.invariants import check_indices, check_invariant, check_shape
from cuvee.utils.option_names import format_option
from cuvee.utils.threads import resolve_thread_count

if TYPE_CHECKING:
    from cuvee.utils.onnx_builder import OnnxTensor

_VALUES_PER_BLOCK = 1 << 20
_ROW_OVERHEAD = 64  # the working memory of a row, counted in values
_MIN_ROWS_PER_THREAD = 4000


@dataclass(frozen=True)
class Ensemble(Model):
    """The fitted model of `CuveeRegressor` and `CuveeClassifier`, which the user docs call a blend."""

    encoder: TableEncoder
    members: list[Member]
    combiner: Combiner
    trend: TrendExtrapolator | None = None
    """Only a regression has one."""
    interval_model: IntervalModel | None = None
    """Only a regression has one."""
    baselines: Baselines | None = None
    reference_predictions: Float64Array | None = None
    """Shape (labels or targets, quantiles): evenly spaced quantiles of the out-of-fold predictions."""

    @property
    def schema(self) -> Schema:
        return self.encoder.schema

    @property
    def target_spec(self) -> TargetSpec:
        return self.combiner.target_spec

    def predict(
        self, table: Table, n_jobs: int | None = 1, out_of_distribution: OutOfDistributionCounter | None = None
    ) -> Float64Array:
        return self._map_blocks(self._predict_block, table, n_jobs, out_of_distribution)

    def predict_with_intervals(
        self,
        table: Table,
        coverage: float,
        n_jobs: int | None = 1,
        out_of_distribution: OutOfDistributionCounter | None = None,
    ) -> tuple[Float64Array, Float64Array]:
        """Return predictions, and bounds of shape (rows, targets, 2), or (rows, 0, 2) for a classifier."""
        if self.interval_model is None:
            return self.predict(table, n_jobs, out_of_distribution), np.empty((len(table), 0, 2))
        if not 0 < coverage < 1:
            raise CuveeError(f"{format_option('coverage')} must be between 0 and 1, such as 0.9; got {coverage}.")
        predict_block = functools.partial(self._predict_block_with_intervals, coverage)
        results = self._map_blocks(predict_block, table, n_jobs, out_of_distribution)
        return results[..., 0], results[..., 1:]

    def predict_encoded(self, data: ArrayDataset) -> Float64Array:
        """Return the members' mean, of shape (labels or targets, rows), without extrapolation."""
        if len(data) == 1:
            predictor = self._single_row_pool.acquire(SingleRowEnsemble, self.encoder, self.members, self.combiner)
            mean = predictor.predict_encoded(data)
            self._single_row_pool.release(predictor)
        else:
            mean = self.combiner.combine(member.predict_scores(data) for member in self.members)
        return self.target_spec.clip_predictions(mean)

    def predict_single_row(self, X: Any) -> Float64Array | None:
        """Return what `predict` would if `X` is one row that needs no coercion, warning or extrapolation, else None."""
        values = self.encoder.schema.extract_single_row(X)
        if values is None:
            return None
        predictor = self._single_row_pool.acquire(SingleRowEnsemble, self.encoder, self.members, self.combiner)
        mean = predictor.predict_values(values)
        self._single_row_pool.release(predictor)
        return None if mean is None else self.combiner.target_spec.clip_predictions(mean).T.copy()

    @functools.cached_property
    def _single_row_pool(self) -> ObjectPool[SingleRowEnsemble]:
        return ObjectPool()

    @property
    def _regression_target(self) -> RegressionTarget:
        assert isinstance(self.target_spec, RegressionTarget)
        return self.target_spec

    def _map_blocks(
        self,
        function: Callable[[Table, ArrayDataset], Float64Array],
        table: Table,
        n_jobs: int | None = 1,
        ood_counter: OutOfDistributionCounter | None = None,
    ) -> Float64Array:
        """Call `function` on each block of rows and its encoding, and concatenate the results along axis 0."""
        values_per_row = _ROW_OVERHEAD + self.target_spec.output_count + self.encoder.dense_input_count
        thread_count = resolve_thread_count(n_jobs) if len(table) > 2 * _MIN_ROWS_PER_THREAD else 1
        rows_per_thread = max(-(-len(table) // thread_count), _MIN_ROWS_PER_THREAD)
        block_size = min(_VALUES_PER_BLOCK // values_per_row + 1, rows_per_thread)

        def process_block(block: Table) -> Float64Array:
            return function(block, self.encoder.transform(block, ood_counter=ood_counter))

        if len(table) <= block_size:
            return np.ascontiguousarray(process_block(table))
        with ThreadPoolExecutor(thread_count) as pool:
            starts = range(0, len(table), block_size)
            return np.concatenate(
                list(pool.map(lambda start: process_block(table[start : start + block_size]), starts))
            )

    def _predict_block(self, table: Table, data: ArrayDataset) -> Float64Array:
        predictions, _ = self._extrapolate(table, self.predict_encoded(data))
        return predictions.T

    def _extrapolate(self, table: Table, mean: Float64Array) -> tuple[Float64Array, Float64Array]:
        """Return `mean` with the trends added, and the trends' magnitudes, which broadcast to (targets, rows)."""
        if self.trend is None:
            return mean, np.zeros((1, 1))
        distances = self.encoder.compute_out_of_range_distances(table, self.trend.feature_indices)
        offsets, magnitudes = self.trend.compute_offsets(distances)
        return apply_trend_offsets(mean, offsets, self._regression_target), magnitudes

    def _predict_block_with_intervals(self, coverage: float, table: Table, data: ArrayDataset) -> Float64Array:
        """Return shape (rows, targets, 3): the prediction, the lower bound and the upper bound."""
        assert self.interval_model is not None
        target_spec = self._regression_target
        mean = self.predict_encoded(data)
        predictions, trend_magnitudes = self._extrapolate(table, mean)
        intervals = self.interval_model.compute_intervals(self.encoder, table, data, mean, target_spec, coverage)
        intervals = self.interval_model.extrapolate_intervals(
            self.encoder, table, intervals, predictions - mean, trend_magnitudes, target_spec.lower_limit
        )
        return np.dstack([predictions, intervals]).swapaxes(0, 1)

    def predict_baselines(
        self, table: Table, point_estimator: PointEstimator | None
    ) -> tuple[Float64Array, Float64Array] | None:
        """Return the constant's predictions and, along a last axis, the linear models', or None if none is stored."""
        baselines = self.baselines
        if baselines is None:
            return None
        constant = baselines.predict_constant(self.target_spec, point_estimator)
        linear = self._map_blocks(
            lambda _, data: baselines.predict_linear(data, self.target_spec, point_estimator), table
        )
        return constant, linear

    def get_learner_weights(self) -> dict[str, float]:
        """Return the total weight of each learner's members."""
        names = np.array([member.learner_name for member in self.members])
        return {name: float(self.combiner.weights[names == name].sum()) for name in dict.fromkeys(names.tolist())}

    @functools.cached_property
    def explainer(self) -> Explainer:
        return Explainer(self.encoder, self.members, self.combiner, self.trend)

    def compute_contributions(self, table: Table) -> tuple[Float64Array, Float64Array]:
        """Return shape (rows, columns in use, labels or targets), and the base values that complete `predict`."""
        explainer = self.explainer
        output_count = self.target_spec.output_count
        values_per_row = _ROW_OVERHEAD + self.encoder.dense_input_count * output_count
        block_size = _VALUES_PER_BLOCK // 4 // values_per_row + 256 // output_count + 1

        def explain_block(block: Table, data: ArrayDataset) -> Float64Array:
            return explainer.compute_contributions(block, data, self._predict_block(block, data).T).T

        blocks = [np.empty((0, len(self.schema.column_types), len(explainer.base_values)))]
        for start in range(0, len(table), block_size):
            blocks.append(self._map_blocks(explain_block, table[start : start + block_size]))
        return np.concatenate(blocks), explainer.base_values

    def to_onnx(self, columns: "dict[str, OnnxTensor]") -> "OnnxTensor":
        from cuvee.features.onnx_encoder import encode_inputs  # it needs the optional package onnx

        inputs = encode_inputs(self.encoder, columns)
        mean = self.combiner.to_onnx(member.to_onnx(inputs) for member in self.members)
        if self.trend is None or inputs.raw_features is None:
            return mean
        return self.trend.to_onnx(inputs.raw_features, self.encoder.ranges, mean, self._regression_target)

    def validate(self) -> None:
        encoder = self.encoder
        output_count = self.target_spec.output_count
        encoder.validate()
        for projection in encoder.find_transformers(TermProjection):
            check_indices("a term projection's output_indices", np.array(projection.output_indices), output_count)
        check_invariant(self.members, "the ensemble has no members; expected at least one")
        self.combiner.validate(len(self.members))
        for member in self.members:
            member.validate(encoder, output_count)
        if isinstance(self.target_spec, RegressionTarget):
            check_invariant(self.interval_model, "a regression has no interval model; expected one")
        else:
            check_invariant(not (self.interval_model or self.trend), "a classifier has an interval model or a trend")
        for component in (self.interval_model, self.trend):
            if component is not None:
                component.validate(encoder, output_count)
        if self.reference_predictions is not None:
            expected_shape = (self.target_spec.prediction_count, "quantile_count")
            check_shape("reference_predictions", self.reference_predictions, expected_shape)
        if self.baselines is not None:
            self.baselines.validate(encoder.input_count, output_count)
