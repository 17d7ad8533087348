"""Checking where a result may be written, before the work that makes it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from sar_mm.errors import ConfigError


def output_path(out: str | Path, suffixes: Sequence[str] = (), overwrite: bool = True) -> Path:
    path = Path(out).expanduser()
    if suffixes and path.suffix.lower() not in suffixes:
        raise ConfigError(f'{path} must end in {" or ".join(suffixes)}.')
    if path.is_dir():
        raise ConfigError(f'{path} is a folder; name a file to write.')
    if path.exists() and not overwrite:
        raise ConfigError(f'{path} exists. Name another file, or pass --overwrite to replace it.')
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise ConfigError(f'{path} cannot be written, because {nearest} is not a writable folder.')
    return path
