"""The adapters, against mmdet's own heads with the same weights."""

import pytest
import torch
from mmdet.registry import MODELS as MMDET
from mmengine import ConfigDict
from mmengine.structures import InstanceData

from sar_mm.errors import ConfigError, ModelFileError
from tests.models.test_detection import detector, scene

GFL, ATSS, FCOS, RETINA = CONFIGS = [
    f'hfkr/{name}-fast_msar_2+2.py' for name in ('gfl', 'atss', 'fcos', 'retinanet')
]
MAX_IOU = dict(_delete_=True, type='MaxIoUAssigner', pos_iou_thr=0.5, neg_iou_thr=0.4)
VARIANTS = [
    *((config, {}) for config in CONFIGS),
    (GFL, {'model.train_cfg.assigner': MAX_IOU}),
    (GFL, {'model.train_cfg.pos_weight': 3}),
    (GFL, {'model.bbox_head.loss_bbox.type': 'DIoULoss'}),
    (FCOS, {'model.bbox_head.norm_on_bbox': False, 'model.bbox_head.centerness_on_reg': False}),
    (RETINA, {'model.bbox_head.loss_cls.type': 'CrossEntropyLoss'}),
]
IMAGES = torch.randn(3, 1, 96, 128, generator=torch.Generator().manual_seed(0))


def mmdet_head(config, model, num_classes, **overrides):
    """The stock head of a config, with the last ``num_classes`` classes of the model's weights."""
    from sar_mm.engine import load_phases, shipped_config

    settings = ConfigDict(load_phases(shipped_config(config), overrides)[0].config['model'])
    settings.bbox_head.pop('exclusion_weight', None)
    name = settings.bbox_head.type.removeprefix('Incremental')
    shared = dict(train_cfg=settings.train_cfg, test_cfg=settings.test_cfg, in_channels=48)
    head = MMDET.build(
        ConfigDict(
            settings.bbox_head, **shared, type=name, num_classes=num_classes, _scope_='mmdet'
        )
    )
    assert type(head).__module__.startswith('mmdet.')
    weights = model.bbox_head.state_dict()
    for key in [key for key in weights if key.split('.')[0].endswith('_cls')]:
        by_anchor = weights[key].unflatten(0, (head.num_base_priors, -1))
        weights[key] = by_anchor[:, -num_classes:].flatten(0, 1)
    head.load_state_dict(weights)
    return head


def class_layer(model):
    return model.bbox_head.get_submodule(model.bbox_head.class_layer)


def total(loss):
    return sum(loss) if isinstance(loss, list) else loss


@pytest.mark.parametrize(('config', 'overrides'), VARIANTS)
def test_a_later_phase_has_mmdets_loss_for_a_head_of_the_new_classes(config, overrides):
    model = detector(config, **{'model.distillers': None}, **overrides)
    torch.nn.init.normal_(class_layer(model).bias)
    samples = [scene(6, [2, 3]), scene(0, [2]), scene(3, [2, 3], (64, 96), seed=9)]
    ours = model.loss(IMAGES, samples)
    for sample in samples:
        sample.gt_instances.labels -= 2
    stock = mmdet_head(config, model, 2, **overrides).loss(model.extract_feat(IMAGES), samples)
    assert ours.keys() == {*stock, 'loss_exclusion'}
    for name, loss in stock.items():
        torch.testing.assert_close(total(ours[name]), total(loss), rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize('config', CONFIGS)
@pytest.mark.parametrize(
    'test_cfg',
    [
        dict(nms_pre=7),
        dict(max_per_img=5),
        dict(score_thr=0.3),
        dict(nms=dict(class_agnostic=True, iou_threshold=0.2)),
    ],
    ids=lambda test_cfg: next(iter(test_cfg)),
)
@torch.no_grad()
def test_each_test_setting_decodes_as_in_mmdet(config, test_cfg):
    def found(test_cfg):
        overrides = {'model.test_cfg': {'max_per_img': 2000, **test_cfg}}
        model = detector(config, phase=1, **overrides).eval()
        layer = class_layer(model)
        layer.bias.zero_()
        layer.weight /= model.outputs(IMAGES).logits.std()
        head = mmdet_head(config, model, 2, **overrides).eval()
        # Clipping to the image is the caller's job.
        head.bbox_coder.clip_border = False
        (stock,) = head.predict(model.extract_feat(IMAGES[2:]), [scene(0, [0])])
        return model.detect(IMAGES, model.scoring_min_score)[2], stock, model.scoring_min_score

    ours, stock, threshold = found(test_cfg)
    stock = stock[stock.scores > threshold]
    assert 0 < len(ours.scores) < len(found({})[0].scores)
    torch.testing.assert_close(
        ours[:3], (stock.bboxes, stock.scores, stock.labels), atol=1e-3, rtol=1e-4
    )


@pytest.mark.parametrize('config', CONFIGS)
@torch.no_grad()
def test_a_student_starts_with_its_teachers_outputs_at_every_anchor(config):
    teacher, student = detector(config, phase=1).eval(), detector(config).eval()
    for parameter in teacher.parameters():
        parameter.add_(0.01 * torch.randn_like(parameter))
    student.inherit(teacher.weights())
    ours, theirs = student.outputs(IMAGES), teacher.outputs(IMAGES)
    torch.testing.assert_close(ours.logits[..., :2], theirs.logits)
    student.set_teacher(teacher)
    assert all(abs(loss) < 1e-5 for loss in student.distil(IMAGES, ours).values())


@pytest.mark.parametrize('config', CONFIGS)
def test_old_outputs_learn_only_by_exclusion_and_ignored_boxes_are_not_background(config):
    sample = scene(1, [2])
    sample.gt_instances.bboxes = torch.tensor([[8.0, 8, 40, 40]])
    sample.ignored_instances = InstanceData(bboxes=torch.tensor([[70.0, 30, 120, 90]]))

    def trained(**head):
        model = detector(config, **{'model.bbox_head': head})
        outputs = model.outputs(IMAGES[:1])
        losses = model.bbox_head.loss_by_outputs(outputs, [sample], [2, 3])
        (gradient,) = torch.autograd.grad(sum(map(total, losses.values())), outputs.logits)
        return [outputs.points[part.abs().sum(1) > 0] for part in gradient[0].split(2, dim=1)]

    old, new = trained(exclusion_weight=0)
    assert not len(old)
    assert len(new) > 100
    assert not ((new > torch.tensor([70, 30])) & (new < torch.tensor([120, 90]))).all(1).any()
    old, _ = trained(exclusion_weight=1)
    assert len(old)
    assert ((old >= 8) & (old <= 40)).all()
    assert torch.equal(*trained(train_old_outputs=True))


@pytest.mark.parametrize(
    ('config', 'key', 'value', 'message'),
    [
        (GFL, 'train_cfg.assigner.type', 'TaskAlignedAssigner', 'TaskAlignedAssigner'),
        (GFL, 'bbox_head.loss_cls', dict(_delete_=True, type='FocalLoss', use_sigmoid=True), 'Foc'),
        (ATSS, 'train_cfg.assigner', MAX_IOU, 'MaxIoUAssigner'),
        (FCOS, 'train_cfg', dict(_delete_=True, assigner=dict(type='ATSSAssigner')), 'no assigner'),
        (RETINA, 'distillers.response.box_weight', 0.25, 'box distributions'),
        (RETINA, 'distillers.response', dict(_delete_=True, type='KLResponse'), 'distributions'),
        (RETINA, 'distillers.more', dict(type='OldLogits'), 'cannot be used for detection'),
        (RETINA, 'bbox_head.loss_cls', dict(type='CrossEntropyLoss', use_sigmoid=False), 'sigmoid'),
        (RETINA, 'bbox_head.type', 'mmdet.FSAFHead', 'HeadAdapter'),
        (RETINA, 'type', 'mmdet.FasterRCNN', 'GFL, ATSS, FCOS and RetinaNet'),
        (RETINA, 'backbone.out_indices', (0, 1, 2), 'strides'),
        (RETINA, 'backbone.out_indices', None, 'strides'),
        (RETINA, 'test_cfg.nms.type', 'nms_match', 'nms or soft_nms'),
        (RETINA, 'test_cfg.max_per_image', 5, 'max_per_image'),
    ],
)
def test_a_pairing_that_cannot_work_is_refused_when_the_model_is_built(config, key, value, message):
    with pytest.raises(ConfigError, match=message):
        detector(config, **{f'model.{key}': value})


@pytest.mark.parametrize(
    ('config', 'key', 'value'),
    [
        (GFL, 'reg_max', 16),
        (GFL, 'reg_max', 9),
        (ATSS, 'feat_channels', 50),
        (RETINA, 'anchor_generator.ratios', [0.5, 1.0, 2.0, 3.0]),
    ],
)
def test_a_shape_that_changes_between_phases_is_refused(config, key, value):
    student = detector(config, **{f'model.bbox_head.{key}': value})
    with pytest.raises(ModelFileError, match='another architecture'):
        student.inherit(detector(config, phase=1).weights())
