# GFL on ResNet-50 with the 12-epoch schedule that ERD and HFKR build on.
_base_ = ['../runtime.py']

scaling = dict(reference='full-scale', gain=255.0)
model = dict(
    type='GFL',
    norm_eval=True,
    data_preprocessor=dict(
        type='mmdet.DetDataPreprocessor',
        mean=[114.5],
        std=[57.6],
        pad_size_divisor=32,
        non_blocking=True,
    ),
    backbone=dict(
        type='TimmBackbone',
        name='resnet50.tv_in1k',
        pretrained=True,
        out_indices=(2, 3, 4),
        frozen=('conv1', 'bn1', 'layer1'),
    ),
    neck=dict(
        type='mmdet.FPN',
        out_channels=256,
        add_extra_convs='on_output',
        num_outs=5,
    ),
    bbox_head=dict(
        type='GFLHead',
        feat_channels=256,
        stacked_convs=4,
        anchor_generator=dict(
            type='AnchorGenerator',
            ratios=[1.0],
            octave_base_scale=8,
            scales_per_octave=1,
            strides=[8, 16, 32, 64, 128],
        ),
        reg_max=16,
        loss_cls=dict(type='QualityFocalLoss', use_sigmoid=True, beta=2.0, loss_weight=1.0),
        loss_dfl=dict(type='DistributionFocalLoss', loss_weight=0.25),
        loss_bbox=dict(type='GIoULoss', loss_weight=2.0),
    ),
    train_cfg=dict(assigner=dict(type='ATSSAssigner', topk=9), allowed_border=-1, pos_weight=-1),
    test_cfg=dict(
        nms_pre=1000,
        min_bbox_size=0,
        score_thr=0.05,
        nms=dict(type='nms', iou_threshold=0.6),
        max_per_img=100,
    ),
)

train_dataloader = dict(
    batch_size=2,
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(
        type='SceneDataset',
        pipeline=[
            dict(type='LoadSarImage'),
            dict(type='mmdet.LoadAnnotations'),
            dict(type='mmdet.Resize', scale=(1333, 800), keep_ratio=True),
            dict(type='mmdet.RandomFlip', prob=0.5),
            dict(type='mmdet.PackDetInputs'),
        ],
    ),
)
test_dataloader = dict(
    batch_size=1,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(
        type='SceneDataset',
        pipeline=[
            dict(type='LoadSarImage'),
            dict(type='mmdet.Resize', scale=(1333, 800), keep_ratio=True),
            # After the resize, so that the truth stays in the image's own pixels.
            dict(type='mmdet.LoadAnnotations'),
            dict(type='mmdet.PackDetInputs'),
        ],
    ),
)
test_evaluator = dict(type='MeanAP')

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=12)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01, momentum=0.9, weight_decay=1e-4))
auto_scale_lr = dict(enable=True, base_batch_size=16)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.001, by_epoch=False, begin=0, end=500),
    dict(type='MultiStepLR', milestones=[8, 11], gamma=0.1),
]
