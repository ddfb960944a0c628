"""The pipeline stage that chooses the table's features, by the validation loss of the first candidate."""

from typing import NamedTuple

import numpy as np

from cuvee.features.transformers.base import FeatureTransformer
from cuvee.training.candidates import CandidateSet
from cuvee.training.cross_fit import CrossFitResult
from cuvee.training.data import EncodedDataset, TrainingData
from cuvee.training.feature_screening import propose_engineered_features
from cuvee.training.preprocessing import MAX_NESTED_ROW_COUNT, Preprocessor
from cuvee.training.runner import Runner
from cuvee.training.validation_loss import compute_uncalibrated_loss

# A challenger is accepted if its validation loss is below the current loss times its margin.
_TREND_MARGIN = 1.1
_TEXT_INTERACTION_MARGIN = 0.99
_MAX_ENGINEERING_VALUE_COUNT = 10_000_000

# The first candidate's fraction of the remaining time.
_TIME_FRACTION_AMONG_OTHERS = 0.2
_TIME_FRACTION_ALONE = 0.85
_TIME_FRACTION_BEFORE_MORE_FITS = 0.45
# The time that a step needs, in multiples of the first candidate's duration.
_CHALLENGE_TIME_FACTOR = 4
_ENGINEERING_TIME_FACTOR = 8


class SelectedFeatures(NamedTuple):
    dataset: EncodedDataset
    candidate_set: CandidateSet
    """The candidates that are applicable to `dataset`, adapted to `first_result`."""
    first_result: CrossFitResult


def select_features(
    training_data: TrainingData, candidate_set: CandidateSet, rng: np.random.Generator, runner: Runner
) -> SelectedFeatures:
    """Encode the table with the default features, and then try each alternative against the best encoding so far."""
    selector = _FeatureSelector(training_data, candidate_set, rng, runner)
    selector.retest_withheld_inputs()
    selector.try_dropping_timestamps()
    selector.try_engineered_features()
    adapted_set = selector.candidate_set.adapt_candidates(selector.dataset, selector.result)
    return SelectedFeatures(selector.dataset, adapted_set, selector.result)


class _FeatureSelector:
    """Holds the best encoding so far in `dataset`, and the first candidate's cross-fit on it in `result`."""

    def __init__(
        self, training_data: TrainingData, candidate_set: CandidateSet, rng: np.random.Generator, runner: Runner
    ) -> None:
        self._rng = rng
        self._runner = runner
        self._preprocessor = Preprocessor(training_data, candidate_set.bin_count, rng, runner)
        self.dataset = self._preprocessor.encode_dataset()
        self.candidate_set = candidate_set.filter_candidates(self.dataset)
        if len(self.candidate_set.candidates) > 1:
            self._time_fraction = _TIME_FRACTION_AMONG_OTHERS
        elif self.dataset.reuses_fold_models:
            self._time_fraction = _TIME_FRACTION_ALONE
        else:
            self._time_fraction = _TIME_FRACTION_BEFORE_MORE_FITS
        self.result = self.candidate_set.cross_fit_first(rng, self.dataset, runner.split_budget(self._time_fraction))

    def retest_withheld_inputs(self) -> None:
        """Test the withheld values and the text interactions against the first candidate's residuals."""
        member = self.result.candidate.rebin_member(self.result.fold_models.members[0], self.dataset)
        residuals = self._preprocessor.compute_residuals(self.dataset, member)
        if residuals is None:
            return
        if self._preprocessor.admit_withheld_values(residuals):
            self.dataset = self._preprocessor.encode_dataset()
            self.result = self._cross_fit_again(self.dataset, self._time_fraction)
        if not self._has_time(_CHALLENGE_TIME_FACTOR):
            return
        preprocessor = self._preprocessor.with_text_interactions(residuals, self._runner)
        if preprocessor is not None and self._try_challenger(preprocessor.encode_dataset(), _TEXT_INTERACTION_MARGIN):
            self._preprocessor = preprocessor

    def try_dropping_timestamps(self) -> None:
        """In a forecast, drop the timestamp features unless the validation loss then rises by `_TREND_MARGIN`.

        They overfit transient effects, and a forecast reaches further than the validation rows do.
        """
        has_timestamps = any(feature.is_timestamp for feature in self.dataset.encoder.features)
        if self._preprocessor.folds.is_temporal and has_timestamps and self._has_time(_CHALLENGE_TIME_FACTOR):
            self._try_challenger(self._preprocessor.encode_dataset(drop_date_trend=True), _TREND_MARGIN)

    def try_engineered_features(self) -> None:
        """Add, from each round of proposals, the first that validates well enough."""
        data = self.dataset.data
        is_small = len(data) <= MAX_NESTED_ROW_COUNT and data.dense.size < _MAX_ENGINEERING_VALUE_COUNT
        if not (self.candidate_set.uses_engineered_features and is_small and self._has_time(_ENGINEERING_TIME_FACTOR)):
            return
        if self._preprocessor.folds.is_temporal:  # within one period, too many combinations fit transient effects
            return
        accepted: list[FeatureTransformer] = []
        for proposals in propose_engineered_features(self.dataset, self.result, self._preprocessor, self._rng):
            used_names = {feature.name for transformer in accepted for feature in transformer.features}
            for transformers, margin in proposals:
                extended = accepted + [new for new in transformers if new.features[0].name not in used_names]
                if self._try_challenger(self._preprocessor.encode_dataset(engineered_features=extended), margin):
                    accepted = extended
                    break

    def _has_time(self, factor: float) -> bool:
        return self._runner.get_remaining_seconds() > factor * self.result.elapsed_seconds

    def _cross_fit_again(self, dataset: EncodedDataset, time_fraction: float) -> CrossFitResult:
        runner = self._runner.split_budget(time_fraction, progress_fraction=0)
        return self.candidate_set.cross_fit_first(self._rng, dataset, runner)

    def _try_challenger(self, dataset: EncodedDataset, margin: float) -> bool:
        """Adopt `dataset` if its loss on the same rows is below the current loss times `margin`, and return whether."""
        result = self._cross_fit_again(dataset, min(self._time_fraction, _TIME_FRACTION_BEFORE_MORE_FITS))
        max_loss = compute_uncalibrated_loss(self.dataset, self.result) * margin
        has_same_rows = len(result.row_indices) == len(self.result.row_indices)
        is_accepted = has_same_rows and compute_uncalibrated_loss(dataset, result) < max_loss
        if is_accepted:
            self.dataset = dataset
            self.result = result
        return is_accepted
