"""Checking where a result may be written, before the work that makes it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from sar_mm.errors import ConfigError
from sar_mm.files import OutputExists


def output_path(out: str | Path, suffixes: Sequence[str] = (), overwrite: bool = True) -> Path:
    """The path of a file that can be written.

    Raises:
        ConfigError: It has another suffix, cannot be written, or exists and is not to be replaced.
    """
    path = Path(out).expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise ConfigError(f'{path} must end in {" or ".join(suffixes)}.')
    if path.is_dir():
        raise ConfigError(f'{path} is a folder; name a file to write.')
    if path.exists() and not overwrite:
        raise OutputExists(path)
    output_folder(path.parent)
    return path


def output_folder(out: str | Path) -> Path:
    """The path of a folder that can be written to, once it has been made."""
    path = Path(out).expanduser()
    nearest = next(p for p in (path.absolute(), *path.absolute().parents) if p.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
        raise ConfigError(f'Nothing can be written in {path}: {nearest} is not a writable folder.')
    return path


def may_replace(path: Path, is_earlier_result: Callable[[Path], bool], overwrite: bool) -> bool:
    """For a command that replaces its own earlier results unasked, but no other file.

    Ask before the work, and again when writing, since a file may have appeared meanwhile.

    Raises:
        ConfigError: Another file has that name.
    """
    if overwrite or not path.exists():
        return overwrite
    if not is_earlier_result(path):
        raise ConfigError(
            f'{path} exists, and is not an unchanged result of this command. '
            'Name another file, or pass --overwrite to replace it.'
        )
    return True


def require_new_file(target: Path, inputs: Iterable[str | Path], role: str) -> None:
    """No option lets a command replace what it reads."""
    for source in (Path(given).expanduser() for given in inputs):
        if target.exists() and source.exists() and target.samefile(source):
            raise ConfigError(f'{target} is {role}, which is never changed; name a new file.')


def require_outside(folder: Path, data: Path, option: str) -> None:
    """A folder that we made inside a data set would be read as a part of it next time."""
    if folder.resolve().is_relative_to(data.resolve()):
        raise ConfigError(f'{option} would make {folder} inside the data; name a place outside.')
