# One frozen expert for each phase finds targets, and the recommended classifier names them.
_base_ = ['./gfl_fast.py']

scaling = dict(curve='linear')
model = dict(
    _delete_=True,
    type='ExpertDetector',
    data_preprocessor=dict(type='mmdet.DetDataPreprocessor', pad_size_divisor=32, pad_value=1),
    trunk=dict(type='CompactNet', widths=(32, 64), depths=(1, 1), out_indices=(1,)),
    expert=dict(
        type='IncrementalGFL',
        backbone=dict(
            type='CompactNet',
            in_channels=64,
            stem_stride=1,
            widths=(64, 96, 128),
            depths=(0, 2, 1),
            out_indices=(0, 1, 2),
        ),
        neck=_base_.model.neck,
        bbox_head=_base_.model.bbox_head,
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
    dataset=dict(
        tile=768,
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CropRoundTarget', size=256),
            dict(type='mmdet.LoadAnnotations'),
            dict(type='mmdet.RandomFlip', prob=0.5),
            dict(type='mmdet.PackDetInputs'),
        ],
    )
)
train_cfg = dict(_delete_=True, type='TargetBudgetLoop', targets=24000)
increment = dict(train_cfg=dict(targets=8000))
