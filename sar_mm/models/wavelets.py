"""One level of the orthonormal 2-D wavelet transform, differentiable."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
import pywt
import torch
import torch.nn.functional as F
from torch import Tensor

from sar_mm.errors import ConfigError

#: In PyWavelets' order: the approximation, then horizontal, vertical and diagonal detail.
BANDS = ('LL', 'LH', 'HL', 'HH')


def require_orthogonal(wavelet: str) -> None:
    if wavelet not in pywt.wavelist(kind='discrete') or not pywt.Wavelet(wavelet).orthogonal:
        raise ConfigError(f'{wavelet!r} is not an orthogonal wavelet, such as haar, db2 or coif2.')


@lru_cache(maxsize=256)
@torch.inference_mode(False)
def _analysis_matrix(wavelet: str, size: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    # Periodic borders keep the transform orthonormal, even for a filter longer than the map.
    require_orthogonal(wavelet)
    bands = pywt.dwt(np.eye(size), wavelet, mode='periodization', axis=0)
    return torch.tensor(np.concatenate(bands), dtype=dtype, device=device)


def _matrices(maps: Tensor, wavelet: str) -> list[Tensor]:
    return [_analysis_matrix(wavelet, size, maps.dtype, maps.device) for size in maps.shape[-2:]]


def dwt2(maps: Tensor, wavelet: str) -> tuple[Tensor, Tensor]:
    """Split …×H×W maps into the low band, …×h×w, and the three high bands, 3×…×h×w.

    An odd side gains a row or column of zeros, which adds no energy.
    """
    maps = F.pad(maps, (0, maps.shape[-1] % 2, 0, maps.shape[-2] % 2))
    rows, columns = _matrices(maps, wavelet)
    top, bottom = (rows @ maps @ columns.T).chunk(2, dim=-2)
    (low, vertical), (horizontal, diagonal) = top.chunk(2, dim=-1), bottom.chunk(2, dim=-1)
    return low, torch.stack([horizontal, vertical, diagonal])


def idwt2(low: Tensor, high: Tensor, wavelet: str) -> Tensor:
    """The inverse of :func:`dwt2`, at the padded size."""
    horizontal, vertical, diagonal = high
    top, bottom = torch.cat([low, vertical], -1), torch.cat([horizontal, diagonal], -1)
    bands = torch.cat([top, bottom], -2)
    rows, columns = _matrices(bands, wavelet)
    return rows.T @ bands @ columns
