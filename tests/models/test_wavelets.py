import numpy as np
import pytest
import pywt
import torch
import torch.nn.functional as F

from sar_mm.errors import ConfigError
from sar_mm.models.distillers import HFKR
from sar_mm.models.wavelets import dwt2, idwt2

WAVELETS = ['haar', 'db2', 'coif2', 'sym4']
SIZES = [(16, 12), (7, 11), (2, 5), (1, 1)]


def maps(size, seed=0):
    return torch.randn(2, 3, *size, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize('size', SIZES)
@pytest.mark.parametrize('wavelet', WAVELETS)
def test_agrees_with_pywavelets_and_inverts(wavelet, size):
    x = maps(size).double()
    padded = np.pad(x.numpy(), [(0, 0), (0, 0), (0, size[0] % 2), (0, size[1] % 2)])
    expected_low, expected_high = pywt.dwt2(padded, wavelet, mode='periodization')
    low, high = dwt2(x, wavelet)
    np.testing.assert_allclose(low, expected_low, atol=1e-9)
    np.testing.assert_allclose(high, np.stack(expected_high), atol=1e-9)
    np.testing.assert_allclose(idwt2(low, high, wavelet), padded, atol=1e-9)


@pytest.mark.parametrize('size', SIZES)
@pytest.mark.parametrize('wavelet', WAVELETS)
def test_the_papers_two_reconstructions_give_our_loss_and_plain_mse(wavelet, size):
    student, teacher = maps(size).requires_grad_(), maps(size, 1)
    (student_low, student_high), (teacher_low, teacher_high) = (
        dwt2(x, wavelet) for x in (student, teacher)
    )
    gap = idwt2(teacher_low, student_high, wavelet) - idwt2(student_low, teacher_high, wavelet)
    paper = gap.square().sum() / student.numel()
    expected = paper, torch.autograd.grad(paper, student)
    for loss in (HFKR(wavelet).level_loss(student, teacher), F.mse_loss(student, teacher)):
        torch.testing.assert_close((loss, torch.autograd.grad(loss, student)), expected)


def test_band_weights_weigh_pywavelets_bands_and_make_the_wavelet_matter():
    student, teacher, losses = maps((8, 8)), maps((8, 8), 1), []
    for wavelet in WAVELETS:
        low, high = pywt.dwt2((student - teacher).numpy(), wavelet, mode='periodization')
        expected = (0.5 * np.sum(low**2) + 3 * np.sum(np.square(high))) / student.numel()
        losses.append(
            HFKR(wavelet, low_weight=0.5, high_weight=3).level_loss(student, teacher).item()
        )
        assert losses[-1] == pytest.approx(expected, rel=1e-5)
    assert np.diff(np.sort(losses)).min() > 1e-3


@pytest.mark.parametrize('wavelet', ['bior2.2', 'morl', 'nonsense'])
def test_a_wavelet_that_is_not_orthogonal_is_refused(wavelet):
    with pytest.raises(ConfigError, match='orthogonal'):
        HFKR(wavelet)
