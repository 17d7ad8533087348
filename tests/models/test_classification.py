from types import SimpleNamespace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.signal import correlate2d
from torchvision.transforms import Compose, RandomHorizontalFlip, RandomResizedCrop

from sar_mm.errors import ConfigError
from sar_mm.imagery import Scaling, load_image
from sar_mm.models.backbones import RPCA, SARCNN, FixedFilters, TimmBackbone
from sar_mm.models.backbones.branches import random_views
from sar_mm.models.backbones.scale_shift import ScaleShift
from sar_mm.models.backbones.scattering import Scattering
from sar_mm.models.classification import LinearHead, MixedClasses, RotatedClasses
from sar_mm.models.steps import BiasCorrection
from sar_mm.models.steps.herding import herd


def count(module, trainable=False):
    return sum(p.numel() for p in module.parameters() if p.requires_grad or not trainable)


def test_sizes_are_those_of_the_papers():
    assert count(SARCNN()) == 140_320
    assert SARCNN()(torch.rand(2, 1, 70, 70))[0].shape == (2, 1152)
    with torch.device('meta'):
        vit = TimmBackbone('vit_base_patch16_224', frozen=[''], scale_shift=True)
    assert count(vit, trainable=True) == 205_824


def test_scale_and_shift_keep_mixed_precision_and_still_learn_in_float32():
    layer, tokens = ScaleShift(3), torch.tensor([[1.0, 2.0, 4.0]] * 2, dtype=torch.bfloat16)
    with torch.autocast('cpu', torch.bfloat16):
        modulated = layer(tokens)
    modulated.sum().backward()
    assert modulated.dtype == torch.bfloat16
    torch.testing.assert_close(layer.scale.grad, torch.tensor([2.0, 4.0, 8.0]))


def test_tinyvit_gives_the_feature_that_incsar_lite_expects():
    backbone = TimmBackbone('tiny_vit_5m_224.dist_in22k_ft_in1k').eval()
    assert backbone(torch.rand(1, 1, 224, 224))[0].shape == (1, *backbone.out_channels) == (1, 320)


def test_weights_that_cannot_be_had_are_an_error(tmp_path):
    (tmp_path / 'broken.safetensors').write_text('no weights')
    for name in ('absent.safetensors', 'broken.safetensors'):
        with pytest.raises(ConfigError, match='weights'):
            TimmBackbone('resnet18', pretrained=str(tmp_path / name)).init_weights()


def test_rpca_removes_most_of_the_background(real_data):
    paths = sorted(real_data.glob('mstar/train/T72/*'))[:128]
    chips = torch.tensor(np.stack([load_image(p, Scaling('full-scale')) for p in paths]))[:, None]
    torch.manual_seed(0)
    rpca = RPCA(epochs=40, batch=16, lr=4e-4)
    assert rpca(chips).sum() / chips.sum() > 0.9
    rpca.fit(chips)
    assert rpca(chips).sum() / chips.sum() < 0.5


def test_fixed_filters_ignore_gain_and_position_and_the_aligned_view_ignores_mirroring():
    torch.manual_seed(0)
    chip = 1 + 0.2 * torch.rand(1, 1, 96, 96)
    chip[..., 42:53, 31:66] += 6 + 6 * torch.rand(11, 35)
    (features,) = FixedFilters()(chip)
    torch.testing.assert_close(
        FixedFilters()(900 * chip.roll((5, -6), (2, 3)))[0], features, atol=1e-3, rtol=0
    )
    aligned = FixedFilters(weights=(0, 1))
    for dim in (2, 3):
        torch.testing.assert_close(aligned(chip.flip(dim)), aligned(chip), atol=1e-3, rtol=0)
    assert FixedFilters()(torch.zeros(1, 1, 96, 96))[0].isfinite().all()


@pytest.mark.parametrize(('ordered', 'classes'), [(True, 12), (False, 6)])
def test_each_pair_of_classes_mixes_into_its_own_class(ordered, classes):
    torch.manual_seed(0)
    labels = torch.arange(4).repeat(16)
    mixer = MixedClasses(4, rounds=8, ordered=ordered)
    blends, names = mixer(F.one_hot(labels).float()[:, None, None], labels)
    shares = blends[:, 0, 0]
    assert mixer.num_virtual == classes
    assert sorted(set(names.tolist())) == list(range(classes))
    assert ((shares > 0).sum(1) == 2).all()
    assert (shares[shares > 0] - 0.5).abs().max() <= 0.1 + 1e-6
    assert all(len((shares[names == name] > 0).unique(dim=0)) == 1 for name in range(classes))


def test_a_batchs_random_views_are_torchvisions_for_each_chip():
    chips = torch.rand(16, 1, 32, 40)
    each = Compose([RandomResizedCrop(70, (0.8, 1.0), antialias=False), RandomHorizontalFlip()])
    torch.manual_seed(0)
    expected = torch.stack([each(chip) for chip in chips])
    torch.manual_seed(0)
    torch.testing.assert_close(random_views(chips, 70), expected, atol=1e-4, rtol=0)


def test_rotations_are_classes_of_their_own():
    chips, names = RotatedClasses(4)(torch.tensor([[[[1, 2], [3, 4]]]]), torch.tensor([3]))
    assert chips[:, 0].tolist() == [[[2, 4], [1, 3]], [[4, 3], [2, 1]]]
    assert names.tolist() == [3, 7]


def test_herding_by_hand_and_on_small_classes():
    # The mean is 4. Nearest-first would take 5 and then 6.
    assert herd(torch.tensor([[0.0], [1.0], [5.0], [6.0], [8.0]]), 2) == [2, 1]
    assert sorted(herd(torch.rand(3, 4), 20)) == [0, 1, 2]
    assert herd(torch.rand(1, 4), 20) == [0]


@pytest.mark.parametrize('options', [{}, dict(align=False, learn=['scale', 'offset'])])
def test_an_injected_bias_is_removed(options):
    torch.manual_seed(0)
    labels = torch.arange(4).repeat(500)
    features = 2 * F.one_hot(labels) + torch.randn(2000, 4)
    head = LinearHead(in_channels=4, num_classes=4, num_old=2).requires_grad_(False)
    head.weight.copy_(2 * torch.eye(4))[2:] *= 3
    head.bias[2:] = 6
    phase = SimpleNamespace(
        model=SimpleNamespace(heads=[head], memory={}),
        protocol=SimpleNamespace(new=['c', 'd']),
        dataset=SimpleNamespace(exemplars=lambda memory: labels),
        features=lambda dataset: ([features], labels),
    )
    BiasCorrection(**options).after_training(phase)
    torch.testing.assert_close(head.weight, 2 * torch.eye(4), atol=0.2, rtol=0)
    torch.testing.assert_close(head.bias, torch.zeros(4), atol=0.3, rtol=0)


def test_scattering_ignores_gain_and_agrees_with_plain_convolutions():
    chip = torch.rand(1, 1, 48, 48, generator=torch.Generator().manual_seed(0)) + 0.1
    scattering = Scattering()
    kernels = scattering.filters[0::2, 0].numpy() + 1j * scattering.filters[1::2, 0].numpy()

    def moduli(plane):
        padded = np.pad(plane, 3)
        return [abs(correlate2d(padded, kernel, 'valid'))[::2, ::2] for kernel in kernels]

    def pooled(plane, side):
        return plane.reshape(side, len(plane) // side, side, -1).mean((1, 3))

    carried = [chip[0, 0].numpy() ** 0.75]
    cells = [pooled(carried[0], 3)]
    for side in (24, 12, 6, 3):
        maps = [modulus for plane in carried for modulus in moduli(plane)]
        cells += [pooled(plane, 3) for plane in maps]
        carried = [pooled(plane, side) for plane in carried] + maps[:4]
    expected = np.sqrt(cells).ravel()
    assert len(expected) == Scattering.out_channels
    features = scattering(700 * chip)[0]
    np.testing.assert_allclose(features, expected / np.linalg.norm(expected), atol=1e-5)
    assert scattering(0 * chip).isfinite().all()
