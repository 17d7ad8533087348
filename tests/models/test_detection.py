import math

import pytest
import torch
from mmdet.models.dense_heads import GFLHead
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from sar_mm.checkpoint import ModelFile
from sar_mm.engine import load_phases, shipped_config
from sar_mm.models import DenseOutputs, build_model, restore_model
from sar_mm.models.detection.decoding import decode
from tests import tiny
from tests.test_checkpoint import RELEASED


def detector(config=tiny.HFKR, phase=2, **overrides):
    chosen = load_phases(shipped_config(config), overrides)[phase - 1]
    torch.manual_seed(0)
    model = build_model(chosen.config['model'], chosen.protocol)
    model.init_weights()
    return model


def scene(count, labels, shape=(96, 128), seed=0):
    generator = torch.Generator().manual_seed(seed)
    corners = torch.rand(count, 2, generator=generator) * (torch.tensor(shape[::-1]) - 48)
    boxes = torch.cat([corners, corners + 8 + 40 * torch.rand(count, 2, generator=generator)], 1)
    sample = DetDataSample(metainfo=dict(img_shape=shape, pad_shape=shape, scale_factor=(1, 1)))
    chosen = torch.tensor(labels)[torch.randint(len(labels), (count,), generator=generator)]
    sample.gt_instances = InstanceData(bboxes=boxes, labels=chosen)
    return sample


@pytest.mark.parametrize('seed', range(6))
def test_the_batched_loss_equals_mmdets(seed):
    model = detector(phase=1)
    head, images = model.bbox_head, torch.randn(3, 1, 96, 128)
    torch.nn.init.normal_(head.gfl_cls.bias)
    samples = [scene(6, [0, 1], seed=seed), scene(0, [0]), scene(3, [0, 1], (64, 96), seed + 9)]
    ours = model.loss(images, samples)
    stock = GFLHead.loss(head, model.extract_feat(images), samples)
    for name, by_level in stock.items():
        torch.testing.assert_close(ours[name], sum(by_level), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    ('settings', 'expected'),
    [
        # The second box overlaps the first with an IoU of one half.
        (dict(method='linear'), [0.9, 0.7, 0.6, 0.8 * 0.5]),
        (dict(method='gaussian', sigma=0.25), [0.9, 0.7, 0.6, 0.8 / math.e]),
        (dict(method='naive'), [0.9, 0.7, 0.6]),
        (dict(method='linear', min_score=0.5), [0.9, 0.7, 0.6]),
        (dict(method='naive', class_agnostic=True), [0.9, 0.6]),
    ],
)
def test_soft_nms_by_hand(settings, expected):
    boxes = torch.tensor([[0.0, 0, 20, 10], [0, 0, 10, 10], [0, 0, 20, 10], [50, 50, 60, 60]])
    scores = torch.tensor([[0.9, 0], [0.8, 0], [0, 0.7], [0.6, 0]])
    half_sides = (boxes[:, 2:] - boxes[:, :2]).repeat(1, 2) / 2
    outputs = DenseOutputs(
        [], [], scores.logit()[None], None, boxes, torch.ones(4), half_sides[None]
    )
    test_cfg = dict(nms=dict(type='soft_nms', **settings), max_per_img=10)
    assert decode(outputs, test_cfg, 0.05)[1].tolist() == pytest.approx(expected)
    assert not len(decode(outputs, test_cfg, 0.95)[0])


@pytest.mark.parametrize('config', [name for name in tiny.DETECTORS if 'recommended' not in name])
def test_a_batch_with_no_box_and_no_response_gives_every_parameter_a_finite_gradient(config):
    student, teacher = detector(config), detector(config, phase=1).eval()
    for parameter in teacher.bbox_head.parameters():
        torch.nn.init.zeros_(parameter)
    student.set_teacher(teacher)
    losses = student.loss(torch.randn(2, 1, 96, 128), [scene(0, [2]), scene(0, [2])])
    student.parse_losses(losses)[0].backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in student.parameters())


@pytest.mark.parametrize('size', [(5, 5), (30, 4), (6, 60), (200, 40)])
def test_a_version_1_expert_learns_from_boxes_that_atss_passes_over(size):
    def box_loss(**options):
        saved = ModelFile.load(RELEASED / 'detector-v1.pth')
        saved.config['model']['expert']['bbox_head'].update(options)
        model = restore_model(saved)
        expert, maps = model.experts[0], model.extract_feat(torch.rand(1, 1, 256, 256))
        sample = scene(1, [0], (256, 256))
        sample.gt_instances.bboxes = (
            132 + torch.tensor([size * 2]) * torch.tensor([-1, -1, 1, 1]) / 2
        )
        return expert.loss(maps, [sample])['loss_bbox']

    assert box_loss(every_box=True) > 0
    assert box_loss(every_box=False) == 0
