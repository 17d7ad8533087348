"""Backbones, heads and augmentations as mmdet, mmpretrain and timm configs spell them."""

from pathlib import Path
from urllib.error import URLError

import mmdet
import pytest
import timm
import torch
import torch.nn.functional as F
import torchvision
from mmdet.registry import MODELS as MMDET
from mmengine import Config
from mmpretrain.structures import DataSample
from safetensors.torch import save_file

from sar_mm.checkpoint import ModelFile
from sar_mm.errors import ConfigError, ModelFileError
from sar_mm.models import build_model, restore_model
from sar_mm.models.backbones import TimmBackbone
from sar_mm.models.building import require_restorable, without_downloads
from sar_mm.protocol import Protocol
from tests.models.test_detection import detector, scene

MMDET_CONFIGS = Path(mmdet.__file__).parent / '.mim/configs'
TWO_PHASES = Protocol([['a', 'b'], ['c', 'd']])
LAST_THREE = dict(out_indices=(1, 2, 3))
SWIN = dict(embed_dim=8, depths=(1, 1, 1, 1), num_heads=(1, 1, 1, 1))
RESNET = dict(depth=18, base_channels=8, stem_channels=8, **LAST_THREE)
BACKBONES = {
    'mmdet': dict(type='mmdet.ResNet', **RESNET),
    'no prefix': dict(type='ResNet', in_channels=1, **RESNET),
    'mmpretrain': dict(type='mmpretrain.MobileNetV2', widen_factor=0.25, out_indices=(2, 4, 6)),
    'timm swin': dict(
        type='TimmBackbone', name='swin_tiny_patch4_window7_224', options=SWIN, **LAST_THREE
    ),
    'mmpretrain timm': dict(
        type='mmpretrain.TIMMBackbone',
        model_name='swin_tiny_patch4_window7_224',
        features_only=True,
        **SWIN,
        **LAST_THREE,
    ),
}


def classifier(**settings):
    torch.manual_seed(0)
    settings = {'backbone': BACKBONES['mmdet'], 'head': dict(type='LinearClsHead'), **settings}
    return build_model(dict(type='mmpretrain.ImageClassifier', **settings), TWO_PHASES)


def chip_batch(model, labels):
    samples = [DataSample().set_gt_label(label) for label in labels]
    chips = [torch.full((1, 64, 64), float(label)) for label in labels]
    return model.data_preprocessor(dict(inputs=chips, data_samples=samples), True)


@pytest.mark.parametrize('name', BACKBONES)
def test_any_backbone_trains_in_a_detector_with_no_channels_given(name):
    overrides = {'model.backbone': dict(_delete_=True, **BACKBONES[name])}
    model = detector(phase=1, **overrides)
    losses = model.loss(torch.randn(2, 1, 96, 128), [scene(3, [0, 1]), scene(1, [0])])
    model.parse_losses(losses)[0].backward()
    assert next(model.backbone.parameters()).grad.abs().sum() > 0


@pytest.mark.parametrize('neck', [None, dict(type='GlobalAveragePooling')])
@pytest.mark.parametrize('name', BACKBONES)
def test_any_backbone_classifies_and_its_model_file_opens_again(name, neck, tmp_path):
    config = dict(
        type='ImageClassifier',
        backbone=BACKBONES[name],
        neck=neck,
        head=dict(type='LinearClsHead', num_classes=1000, in_channels=2048, topk=(1, 5)),
        data_preprocessor=dict(mean=[1, 2, 3], std=[4, 5, 6], to_rgb=True, num_classes=1000),
    )
    model, chips = build_model(config, TWO_PHASES).eval(), torch.rand(2, 1, 64, 64)
    stored = dict(model=config, train_cfg={}, test_dataloader={})
    saved = ModelFile('classification', TWO_PHASES.phases, stored, {}, model.weights())
    saved.save(tmp_path / 'model.pth')
    restored = restore_model(ModelFile.load(tmp_path / 'model.pth'))
    assert model.classify_chips(chips).probabilities.shape == (2, 4)
    torch.testing.assert_close(restored.classify_chips(chips), model.classify_chips(chips))


@pytest.mark.parametrize(
    'setting',
    [dict(model_name='hf-hub:timm/resnet18'), dict(norm_layer='os.system'), dict(pretrained_x=1)],
)
def test_a_stored_timm_backbone_cannot_name_anything_else_to_load(setting):
    with pytest.raises(ModelFileError):
        require_restorable(dict(backbone=dict(BACKBONES['mmpretrain timm'], **setting)))


@torch.no_grad()
def test_a_stock_config_on_one_grey_channel_computes_what_mmdet_does_on_three():
    path = MMDET_CONFIGS / 'retinanet/retinanet_r18_fpn_1x_coco.py'
    config = without_downloads(dict(Config.fromfile(path).model.to_dict(), _scope_='mmdet'))
    config['bbox_head'].update(num_classes=4, stacked_convs=1)
    ours, stock = (
        build_model(config, TWO_PHASES).eval(),
        MMDET.build(Config(config)._cfg_dict).eval(),
    )
    ours.load_state_dict(stock.state_dict())
    grey = 255 * torch.rand(1, 64, 64)

    def class_maps(model, image):
        return model(model.data_preprocessor(dict(inputs=[image]))['inputs'])[0]

    expected = class_maps(stock, grey.expand(3, -1, -1))
    torch.testing.assert_close(class_maps(ours, grey), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(
    'name',
    [
        'gfl/gfl_r50_fpn_1x_coco',
        'atss/atss_r18_fpn_8xb8-amp-lsj-200e_coco',
        'fcos/fcos_r50-caffe_fpn_gn-head_1x_coco',
        'ghm/retinanet_r50_fpn_ghm-1x_coco',
        'libra_rcnn/libra-retinanet_r50_fpn_1x_coco',
        'swin/retinanet_swin-t-p4-w7_fpn_1x_coco',
    ],
)
def test_the_model_of_one_of_mmdets_own_configs_has_a_loss(name):
    config = without_downloads(Config.fromfile(MMDET_CONFIGS / f'{name}.py').model.to_dict())
    model = build_model(config, TWO_PHASES)
    losses = model.loss(torch.randn(1, 1, 96, 128), [scene(3, [2, 3])])
    assert model.parse_losses(losses)[0] > 0
    require_restorable(config)


@pytest.mark.parametrize('kind', ['Mixup', 'CutMix'])
@pytest.mark.parametrize('head', ['LinearClsHead', 'CosineHead'])
def test_blended_chips_are_trained_on_blended_labels(kind, head):
    augments = dict(augments=dict(type=kind, alpha=50.0))
    model = classifier(head=dict(type=head), train_cfg=augments).eval()
    batch = chip_batch(model, [0, 1, 2, 3] * 4)
    shares = torch.stack([sample.gt_score for sample in batch['data_samples']])
    assert shares.amax(1).min() < 0.99
    # Each chip was filled with its label.
    torch.testing.assert_close(batch['inputs'].mean((1, 2, 3)), shares @ torch.arange(4.0))
    expected = F.cross_entropy(model.outputs(batch['inputs']).logits, shares)
    torch.testing.assert_close(model.loss(**batch)['loss_cls'], expected)


def test_a_very_narrow_resnet_has_gradients_at_full_size():
    model = classifier()
    model.outputs(torch.rand(2, 1, 224, 224)).logits.sum().backward()
    assert model.backbone.conv1.weight.grad.isfinite().all()


def test_a_head_that_cannot_grow_and_blends_with_virtual_classes_are_refused():
    with pytest.raises(ConfigError, match='LinearClsHead'):
        classifier(head=dict(type='mmpretrain.ArcFaceClsHead'))
    with pytest.raises(ConfigError, match='Mixup'):
        classifier(
            train_cfg=dict(augments=dict(type='Mixup', alpha=1.0)),
            augments=dict(turned=dict(type='RotatedClasses')),
        )


def pretrained_resnet(checkpoint, **settings):
    init_cfg = dict(type='Pretrained', checkpoint=str(checkpoint))
    model = classifier(backbone=dict(type='mmdet.ResNet', depth=18, init_cfg=init_cfg, **settings))
    model.init_weights()
    return model.backbone


def test_pretrained_weights_are_loaded_or_refused_and_never_skipped(tmp_path, monkeypatch):
    weights = torchvision.models.resnet18().state_dict()
    torch.save(weights, tmp_path / 'resnet.pth')
    grey = pretrained_resnet(tmp_path / 'resnet.pth', in_channels=1)
    torch.testing.assert_close(grey.conv1.weight, weights['conv1.weight'].sum(1, keepdim=True))

    torch.save({f'backbone.{name}': x for name, x in weights.items()}, tmp_path / 'other.pth')
    with pytest.raises(ConfigError, match='prefix'):
        pretrained_resnet(tmp_path / 'other.pth')

    def offline(*args, **kwargs):
        raise URLError('no route')

    monkeypatch.setattr('mmengine.runner.checkpoint.load_url', offline)
    with pytest.raises(ConfigError, match='torchvision://resnet18 could not be loaded'):
        pretrained_resnet('torchvision://resnet18')


def test_local_vit_weights_load_from_the_home_folder(tmp_path, monkeypatch):
    name, options = 'vit_tiny_patch16_224.augreg_in21k_ft_in1k', dict(depth=1)
    weights = timm.create_model(name, **options).state_dict()
    save_file(weights, tmp_path / 'vit.safetensors')
    monkeypatch.setenv('HOME', str(tmp_path))
    backbone = TimmBackbone(name, pretrained='~/vit.safetensors', options=options)
    backbone.init_weights()
    torch.testing.assert_close(backbone.net.pos_embed, weights['pos_embed'])
    assert backbone(torch.rand(1, 1, 64, 96))[0].shape == (1, 192)
