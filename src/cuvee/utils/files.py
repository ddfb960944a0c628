"""Atomic file writes, so that a crash or a full disk never damages the files being replaced."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from cuvee.utils.ownership import OutputOwner

MODEL_FILENAME = "model.cuvee"
REPORT_FILENAME = "report.html"
METRICS_FILENAME = "metrics.json"
TEST_PREDICTIONS_FILENAME = "held_out.csv"


def expand_user_path(path: str | os.PathLike[str]) -> Path:
    """Return `path` with a leading ~ expanded. A name such as ~$book.xlsx, on which pathlib raises, is unchanged."""
    return Path(os.path.expanduser(Path(path)))  # noqa: PTH111


def resolve_model_path(path: str | os.PathLike[str]) -> Path:
    """Return the path of a model file, where `path` is that file or the directory that contains it."""
    expanded_path = expand_user_path(path)
    return expanded_path / MODEL_FILENAME if expanded_path.is_dir() else expanded_path


@contextmanager
def open_atomic(path: str | os.PathLike[str], owner: OutputOwner | None = None) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` only if the block succeeds and `owner`, if any, may replace it."""
    with _replace_files([expand_user_path(path)], owner) as (file,):
        yield file


def write_files(contents: Mapping[Path, bytes], owner: OutputOwner | None = None) -> None:
    """Write all the files in `contents` or none, so that a model is never left with the report of a different fit."""
    with _replace_files([expand_user_path(path) for path in contents], owner) as files:
        for file, data in zip(files, contents.values(), strict=True):
            file.write(data)


@contextmanager
def _replace_files(paths: list[Path], owner: OutputOwner | None) -> Iterator[list[BinaryIO]]:
    """Open a temporary file in the directory of each of `paths`, and rename them all if the block succeeds."""
    destinations = [path.resolve() for path in paths]
    renames = {_choose_temporary_path(destination): destination for destination in destinations}
    try:
        with ExitStack() as stack:
            yield [
                stack.enter_context(_open_temporary_file(temporary_path, destination))
                for temporary_path, destination in renames.items()
            ]
        if owner is not None:
            for temporary_path in renames:
                owner.tag_file(temporary_path)
            owner.check_replaceable(paths)  # a file may have been created or edited since the first check
        if len(renames) == 1:  # one rename is atomic, so it needs no backup
            (temporary_path,) = renames
            temporary_path.replace(renames[temporary_path])
        else:
            _rename_files(renames)
    finally:
        _delete_files(renames)


@contextmanager
def _open_temporary_file(temporary_path: Path, destination: Path) -> Iterator[BinaryIO]:
    """Open `temporary_path` with the permissions of `destination`, and sync it to disk if the block succeeds."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    with temporary_path.open("wb") as file:
        if destination.exists():
            shutil.copymode(destination, temporary_path)  # a private file stays private
        yield file
        file.flush()
        os.fsync(file.fileno())


def _rename_files(renames: dict[Path, Path]) -> None:
    """Rename each key of `renames` to its value. On any exception, restore the files that were already replaced."""
    backups = {
        destination: _choose_temporary_path(destination) for destination in renames.values() if destination.is_file()
    }
    try:
        for destination, backup in backups.items():
            backup.touch(mode=0o600)
            shutil.copy2(destination, backup)  # with the mode and the modification time
        for temporary_path, destination in renames.items():
            temporary_path.replace(destination)
    except BaseException:
        replaced_paths = {destination for temporary_path, destination in renames.items() if not temporary_path.exists()}
        # If a restore fails too, the backups stay on disk, and its error names one.
        for destination in replaced_paths:
            if destination in backups:
                backups[destination].replace(destination)
            else:
                destination.unlink()
        _delete_files(backups.values())
        raise
    _delete_files(backups.values())


def _choose_temporary_path(destination: Path) -> Path:
    return destination.with_name(f".cuvee-{uuid.uuid4().hex[:12]}.tmp")


def _delete_files(paths: Iterable[Path]) -> None:
    for path in paths:
        path.unlink(missing_ok=True)
