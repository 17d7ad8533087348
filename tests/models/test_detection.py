import pytest
import torch
from mmdet.models.dense_heads import GFLHead
from mmdet.structures import DetDataSample
from mmengine.structures import InstanceData

from sar_mm.engine import load_phases, shipped_config
from sar_mm.models import build_model
from tests import tiny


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


def test_the_tensor_path_finds_what_mmdet_predicts():
    model = detector(
        phase=1, **{'model.test_cfg': dict(score_thr=0.0102, nms_pre=9999, max_per_img=9999)}
    )
    model.eval()
    # With no clipping to the image, which is the caller's job.
    image, sample = torch.randn(1, 1, 96, 128), scene(0, [0])
    model.bbox_head.bbox_coder.clip_border = False
    with torch.no_grad():
        (found,) = model.detect(image, 0.0102)
        stock = model.predict(image, [sample])[0].pred_instances
    assert len(found.scores) > 5
    torch.testing.assert_close(
        (found.boxes, found.scores, found.labels), (stock.bboxes, stock.scores, stock.labels)
    )


def old_row_gradient(**overrides):
    model = detector(
        **{'model.distillers': None, 'model.bbox_head.exclusion_weight': 0, **overrides}
    )
    sum(model.loss(torch.randn(1, 1, 96, 128), [scene(4, [2, 3])]).values()).backward()
    gradient = model.bbox_head.gfl_cls.weight.grad
    assert gradient[2:].abs().sum() > 0
    return gradient[:2].abs().sum()


def test_new_labels_do_not_teach_old_targets_as_background():
    assert old_row_gradient() == 0
    assert old_row_gradient(**{'model.bbox_head.train_old_outputs': True}) > 0


def test_exclusion_touches_old_outputs_only_inside_new_boxes():
    model, sample = detector(**{'model.bbox_head.exclusion_weight': 1.0}), scene(1, [2])
    outputs = model.outputs(torch.randn(1, 1, 96, 128))
    loss = sum(model.bbox_head.loss_by_outputs(outputs, [sample], [2, 3]).values())
    touched = torch.autograd.grad(loss, outputs.logits)[0][0, :, :2].abs().sum(1) > 0
    box, points = sample.gt_instances.bboxes[0], outputs.points[touched]
    assert touched.any()
    assert ((points > box[:2]) & (points < box[2:])).all()


@pytest.mark.parametrize('config', tiny.DETECTORS[:-1])
def test_a_batch_with_no_box_and_no_response_gives_every_parameter_a_finite_gradient(config):
    student, teacher = detector(config), detector(config, phase=1).eval()
    for layer in (teacher.bbox_head.gfl_cls, teacher.bbox_head.gfl_reg):
        torch.nn.init.zeros_(layer.weight)
    student.lend_teacher(teacher)
    sum(
        student.loss(torch.randn(2, 1, 96, 128), [scene(0, [2]), scene(0, [2])]).values()
    ).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in student.parameters())


@pytest.mark.parametrize('size', [(5, 5), (30, 4), (6, 60), (200, 40)])
def test_the_recommended_expert_learns_from_boxes_that_atss_passes_over(size):
    def box_loss(**overrides):
        config = 'recommended/detector_msar_2+2.py'
        expert = detector(config, phase=1, **tiny.SMALL_EXPERTS, **overrides).experts[0]
        sample = scene(1, [0], (256, 256))
        sample.gt_instances.bboxes = (
            132 + torch.tensor([size * 2]) * torch.tensor([-1, -1, 1, 1]) / 2
        )
        return expert.loss(torch.randn(1, 48, 32, 32), [sample])['loss_bbox']

    assert box_loss() > 0
    assert box_loss(**{'model.expert.bbox_head.every_box': False}) == 0
