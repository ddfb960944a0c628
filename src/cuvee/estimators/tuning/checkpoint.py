"""Store finished trials on disk, so that an interrupted search can resume."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import joblib

from cuvee.errors import CuveeError
from cuvee.model.metadata import Trial
from cuvee.model.serialization import format_1, format_2
from cuvee.model.serialization.container import (
    ContainerContents,
    pack_container,
    read_model_bytes,
    unpack_container,
    wrap_load_errors,
)
from cuvee.model.serialization.conversion import (
    from_stored_history,
    from_stored_member,
    from_stored_trial,
    to_stored_history,
    to_stored_member,
    to_stored_trial,
)
from cuvee.model.serialization.format_1 import F32, I64
from cuvee.model.serialization.json_codec import decode_struct, encode_struct
from cuvee.model.serialization.migrations import FORMAT_VERSION
from cuvee.training.cross_fit import CrossFitResult
from cuvee.training.learner import FoldModels
from cuvee.utils.files import expand_user_path, write_files
from cuvee.version import __version__

_DIGEST_LENGTH = 16  # hexadecimal digits in the name of a search's subdirectory

# The layout of a trial file. `_to_stored_result` shows the meaning of each element.
_StoredFoldModels = tuple[list[format_2.Member], format_1.History, float]
_StoredCrossFitResult = tuple[_StoredFoldModels, I64, F32, F32, float, float]
_StoredTrialResult: Any = tuple[format_1.Trial, _StoredCrossFitResult | None]


class TrialResult(NamedTuple):
    """A finished trial, with the models that it trained."""

    trial: Trial
    cross_fit_result: CrossFitResult | None = None
    """Set only for a complete trial of an ensemble. After loading, its candidate is None: see `trial.settings`."""


class Checkpoint:
    """A directory with one file for each finished trial. If `directory` is None, nothing is saved or loaded.

    The files are in a subdirectory that is named by a hash of Cuvee's version and of `cache_key`. That key must contain
    everything that the trials depend on, so that a stale trial is never loaded.
    """

    def __init__(self, directory: str | os.PathLike[str] | None, cache_key: Any) -> None:
        self._directory: Path | None = None
        if directory is not None:
            digest = joblib.hash((__version__, cache_key), "sha1")[:_DIGEST_LENGTH]
            self._directory = expand_user_path(directory) / digest
            self._directory.mkdir(parents=True, exist_ok=True)

    def load_trial(self, trial_index: int) -> TrialResult | None:
        """Return the saved trial, or None if its file is missing or corrupt, in which case it must run again."""
        if self._directory is None:
            return None
        with suppress(FileNotFoundError, CuveeError), wrap_load_errors("The trial"):
            file_bytes = read_model_bytes(_get_trial_path(self._directory, trial_index))
            _, fields, tensors = unpack_container(file_bytes, "The trial", FORMAT_VERSION)
            stored_trial, stored_result = decode_struct(fields, _StoredTrialResult, tensors)
            cross_fit_result = None if stored_result is None else _from_stored_result(stored_result)
            return TrialResult(from_stored_trial(stored_trial), cross_fit_result)
        return None

    def save_trial(self, trial_index: int, result: TrialResult) -> None:
        """Write `result`, unless the file format cannot represent it, in which case a resumed search runs it again."""
        if self._directory is None:
            return
        with suppress(ValueError):
            stored_result = None if result.cross_fit_result is None else _to_stored_result(result.cross_fit_result)
            fields, tensors = encode_struct((to_stored_trial(result.trial), stored_result))
            file_bytes = pack_container(ContainerContents(FORMAT_VERSION, fields, tensors))
            write_files({_get_trial_path(self._directory, trial_index): file_bytes})


def _get_trial_path(directory: Path, trial_index: int) -> Path:
    return directory / f"{trial_index}.trial"


def _to_stored_result(result: CrossFitResult) -> _StoredCrossFitResult:
    """Convert `result` to its stored form, which omits the candidate."""
    fold_models = result.fold_models
    stored_members = [to_stored_member(member) for member in fold_models.members]
    return (
        (stored_members, to_stored_history(fold_models.history), fold_models.seconds_per_row),
        result.row_indices,
        result.scores,
        result.repeated_scores,
        result.inverse_temperature,
        result.elapsed_seconds,
    )


def _from_stored_result(stored_result: _StoredCrossFitResult) -> CrossFitResult:
    """Invert `_to_stored_result`. The caller must replace the candidate, which is None."""
    stored_fold_models, row_indices, scores, repeated_scores, inverse_temperature, elapsed_seconds = stored_result
    stored_members, stored_history, seconds_per_row = stored_fold_models
    members = [from_stored_member(member) for member in stored_members]
    return CrossFitResult(
        candidate=None,  # type: ignore[arg-type]
        fold_models=FoldModels(members, [], from_stored_history(stored_history), seconds_per_row),
        row_indices=row_indices,
        scores=scores,
        repeated_scores=repeated_scores,
        inverse_temperature=inverse_temperature,
        elapsed_seconds=elapsed_seconds,
    )
