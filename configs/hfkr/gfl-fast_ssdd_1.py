_base_ = ['../_base_/recipes/gfl_fast.py', '../_base_/data/ssdd_composed.py']

phases = [['ship']]
# Harbours need more than a small network can learn from scratch in minutes.
model = dict(
    backbone=dict(
        _delete_=True,
        type='TimmBackbone',
        name='resnet18.tv_in1k',
        pretrained=True,
        out_indices=(2, 3),
        frozen=('conv1', 'bn1', 'layer1'),
    ),
    neck=dict(out_channels=64),
    bbox_head=dict(feat_channels=64),
    test_cfg=dict(nms=dict(iou_threshold=0.45)),
)
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        unseen='drop',
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CropRoundTarget', size=192, anywhere=0.4),
            dict(type='mmdet.LoadAnnotations'),
            dict(
                type='mmdet.RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal']
            ),
            dict(type='mmdet.PackDetInputs'),
        ],
    ),
)
test_dataloader = dict(dataset=dict(unseen='ignore'))
train_cfg = dict(max_epochs=12)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
