"""From whatever a user passes as images to a list of files and arrays."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import torch

from sar_mm.errors import DataError
from sar_mm.imagery import find_images
from sar_mm.inference.inferencer import Source

DRAWING_SUFFIX = '.boxes.png'
#: An axis of up to this length may hold colours or polarisations.
MAX_CHANNELS = 4

Input = str | os.PathLike[str] | np.ndarray | torch.Tensor
Inputs = Input | Iterable[Input]


def list_sources(inputs: Inputs, stacks_are_batches: bool) -> tuple[list[Source], list[str]]:
    """Each image once, in order, and a message for each input that holds none.

    Args:
        stacks_are_batches: Take a lone N×H×W array of small N as N images, and not as N bands.

    Raises:
        DataError: There is no image at all.
    """
    if isinstance(inputs, (np.ndarray, torch.Tensor)):
        given: Iterable[Input] = _images_of(_as_array(inputs), stacks_are_batches)
    else:
        given = [inputs] if isinstance(inputs, (str, os.PathLike)) else inputs
    sources: list[Source] = []
    errors: list[str] = []
    seen: set[Path] = set()
    for item in given:
        if isinstance(item, (np.ndarray, torch.Tensor)):
            sources.append(_as_array(item))
            continue
        if not isinstance(item, (str, os.PathLike)):
            raise DataError(f'An image is a path, an array or a tensor, not {type(item).__name__}.')
        try:
            found = find_images([Path(item)])
        except DataError as error:
            errors.append(str(error))
        else:
            # Our own drawings from an earlier run are not scenes.
            images = [p for p in found if not p.name.endswith(DRAWING_SUFFIX) or len(found) == 1]
            sources += [path for path in images if path not in seen]
            seen.update(images)
    if not sources:
        raise DataError('\n'.join(errors) or 'No image was given.')
    return sources, errors


def _as_array(image: np.ndarray | torch.Tensor) -> np.ndarray:
    if isinstance(image, torch.Tensor):
        return (image.float() if image.dtype == torch.bfloat16 else image).numpy(force=True)
    return image


def _images_of(array: np.ndarray, stacks_are_batches: bool) -> list[np.ndarray]:
    is_stack = array.ndim == 3 and array.shape[2] > MAX_CHANNELS
    is_batch = array.ndim == 4 or (is_stack and (stacks_are_batches or len(array) > MAX_CHANNELS))
    return list(array) if is_batch else [array]
