# One frozen expert for each phase finds targets, and the recommended classifier names them.
_base_ = ['./gfl_fast.py']

scaling = dict(curve='linear')
_resnet = dict(type='TimmStages', name='resnet18.tv_in1k', pretrained=True)
model = dict(
    _delete_=True,
    type='ExpertDetector',
    data_preprocessor=dict(type='mmdet.DetDataPreprocessor', pad_size_divisor=32, pad_value=1),
    trunk=dict(_resnet, stages=('conv1', 'bn1', 'act1', 'maxpool', 'layer1'), frozen=['']),
    expert=dict(
        type='IncrementalGFL',
        backbone=dict(_resnet, stages=('layer2', 'layer3'), outputs=2),
        neck=dict(_base_.model.neck, in_channels=[128, 256], out_channels=64),
        bbox_head=dict(_base_.model.bbox_head, in_channels=64, feat_channels=64, every_box=True),
        train_cfg=_base_.model.train_cfg,
    ),
    namer=dict(
        type='IncrementalClassifier',
        backbone=dict(type='FixedFilters', side=48, recentre=False),
        readout=dict(type='KernelRidge', width=4096),
    ),
    test_cfg=dict(score_thr=0.05, nms=dict(type='nms', iou_threshold=0.45)),
)
steps = dict(namer=dict(type='FitNamer', mirror=True))
# How `predict` tiles a scene.
tiling = dict(tile=768, overlap=128)

train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        tile=768,
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CropRoundTarget', size=192, anywhere=0.4),
            dict(type='PreferClutter'),
            dict(type='mmdet.LoadAnnotations'),
            dict(
                type='mmdet.RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal']
            ),
            dict(type='mmdet.PackDetInputs'),
        ],
    ),
)
train_cfg = dict(_delete_=True, type='TargetBudgetLoop', targets=40000)
optim_wrapper = dict(optimizer=dict(lr=1e-3))
increment = dict(train_cfg=dict(targets=7000))
