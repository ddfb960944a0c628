"""The list of learners, and the conversion of an estimator's parameters to candidates."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from cuvee.errors import CuveeError
from cuvee.training.candidates import BEST_SIZE, DEFAULT_SIZE, TUNED_SIZE, CandidateSet
from cuvee.training.learner import Learner, Settings
from cuvee.training.learners.gbdt.learner import GBDTLearner
from cuvee.training.learners.mlp.learner import MLPLearner
from cuvee.training.learners.ridge.learner import RidgeLearner
from cuvee.training.targets import EncodedTargets
from cuvee.utils.option_names import format_option

EFFORTS = ("fast", "default", "best")
LEARNERS: list[type[Learner]] = [GBDTLearner, MLPLearner, RidgeLearner]
"""Trees are first because they are fast, and feature selection uses the first candidate's residuals."""


@dataclass(frozen=True)
class EnsembleConfig:
    """The parameters of an estimator that determine its candidates."""

    effort: str
    overrides: Mapping[str, Any]
    """The MLP hyperparameters that the user set on the estimator."""
    recipes: tuple[Mapping[str, Any], ...] = ()
    """The settings of each candidate, which replace the defaults. If they have the key "share", its values sum to 1."""
    learner_names: tuple[str, ...] | None = None

    def build_default_candidates(self, targets: EncodedTargets) -> list[Learner]:
        """Return the untuned candidates of every enabled learner, ignoring `recipes`."""
        learners = self._select_learners()
        candidates = [
            candidate
            for learner in learners
            for candidate in learner.build_default_candidates(self.effort, self.overrides, targets)
        ]
        if not candidates:
            raise CuveeError(
                f"Only networks can learn this target (loss: {targets.loss.name}, outputs: {targets.output_count})."
                f" Add {MLPLearner.name!r} to {format_option('learners')}."
            )
        return candidates

    def build_candidate_set(self, targets: EncodedTargets) -> CandidateSet:
        """Return the candidates that `recipes` describes or, if it is empty, the default ones."""
        default_candidates = self.build_default_candidates(targets)
        candidate_set = CandidateSet(
            candidates=default_candidates,
            interval_learner_factory=MLPLearner.create_interval_learner,
            size=BEST_SIZE if self.effort == "best" else DEFAULT_SIZE,
            uses_engineered_features=self.effort != "fast",
        )
        if not self.recipes:
            return candidate_set
        candidates = [decode_recipe(settings, default_candidates) for settings in self.recipes]
        candidate_set = replace(candidate_set, candidates=candidates, is_fixed=True)
        fixed_weights = [settings["share"] for settings in self.recipes if "share" in settings]
        if not fixed_weights:
            return candidate_set
        return replace(candidate_set, fixed_weights=fixed_weights, size=TUNED_SIZE)

    def _select_learners(self) -> list[type[Learner]]:
        """Return the learners in `learner_names`. The default is all of them, or only the MLP if "members" is set."""
        if not self.learner_names:
            return [MLPLearner] if "members" in self.overrides else LEARNERS
        known_names = {learner.name for learner in LEARNERS}
        if unknown_names := set(self.learner_names) - known_names:
            raise CuveeError(
                f"There is no learner {min(unknown_names, key=str)!r}."
                f" The learners are {', '.join(sorted(known_names))}."
            )
        return [learner for learner in LEARNERS if learner.name in self.learner_names]


def encode_recipe(candidate: Learner, settings: Settings | None = None) -> Settings:
    """Return an entry of `recipes` for the learner of `candidate`, with `settings` or else the candidate's settings.

    The key "learner" is omitted for the MLP, which is the default.
    """
    learner_entry = {} if candidate.name == MLPLearner.name else {"learner": candidate.name}
    return learner_entry | (settings or candidate.get_settings())


def decode_recipe(entry: Mapping[str, Any], default_candidates: list[Learner]) -> Learner:
    """Apply the settings in `entry`, an entry of `recipes`, to the first of its learner's `default_candidates`."""
    learner_name = entry.get("learner", MLPLearner.name)
    matches = [candidate for candidate in default_candidates if candidate.name == learner_name]
    if not matches:
        available_names = sorted({candidate.name for candidate in default_candidates})
        raise CuveeError(f"A recipe names the learner {learner_name!r}. The learners are {available_names}.")
    settings = {name: value for name, value in entry.items() if name not in ("learner", "share")}
    default_settings = matches[0].get_settings()
    if unknown_names := settings.keys() - default_settings.keys():
        raise CuveeError(
            f"A recipe has no setting {min(unknown_names)!r}. Its settings are {', '.join(default_settings)} and share."
        )
    return matches[0].replace_settings(settings)
