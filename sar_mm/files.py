"""Writing files so that a reader sees the old one or the new one, never a part."""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from sar_mm.errors import ConfigError

if TYPE_CHECKING:
    from torch import Tensor

PARTIAL_FILES = '.sar-mm-*.partial'


class OutputExists(ConfigError):
    """A file would be replaced that the user did not ask to replace."""

    def __init__(self, path: Path) -> None:
        super().__init__(f'{path} exists. Name another file, or pass --overwrite to replace it.')


@contextmanager
def atomic_write(path: Path, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """A stream whose content becomes the file only if the block ends without an error.

    Raises:
        OutputExists: Without ``overwrite``, if the file exists at the moment of writing.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(PARTIAL_FILES.replace('*', uuid.uuid4().hex))
    try:
        with partial.open('wb') as stream:
            # A private file stays private.
            with suppress(FileNotFoundError, PermissionError):
                shutil.copymode(path, partial)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if overwrite:
            partial.replace(path)
        else:
            _publish_new(partial, path)
    except OSError as error:
        # A full disk is reported without a file's name.
        if error.errno and error.filename is None:
            error.filename = str(path)
        raise
    finally:
        partial.unlink(missing_ok=True)


def _publish_new(partial: Path, path: Path) -> None:
    """Claims the name first. A hard link would need one step, but not every disk has them."""
    try:
        path.touch(exist_ok=False)
    except FileExistsError:
        raise OutputExists(path) from None
    try:
        partial.replace(path)
    except BaseException:
        path.unlink()
        raise


def write_json(path: Path, content: Any, overwrite: bool = True) -> None:
    with atomic_write(path, overwrite) as stream:
        text = json.dumps(content, indent=1, ensure_ascii=False)
        # A file name that is not valid text becomes a JSON escape.
        stream.write(f'{text}\n'.encode(errors='backslashreplace'))


def copy_file(source: Path, target: Path, overwrite: bool = True) -> None:
    with source.open('rb') as reader, atomic_write(target, overwrite) as writer:
        shutil.copyfileobj(reader, writer, 1 << 20)


def file_digest(path: Path) -> str:
    with path.open('rb') as stream:
        return hashlib.file_digest(stream, 'sha256').hexdigest()


def data_digest(content: Any) -> str:
    """A digest of plain data."""
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).hexdigest()


def tensor_digest(*tensors: Tensor) -> str:
    digest = hashlib.sha256()
    for tensor in tensors:
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
