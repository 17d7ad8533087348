# A narrow residual network from scratch, on 64 px, for a quarter of the epochs. SGD would leave
# the new classes, whose loss weighs only a tenth, unlearned in so few steps.
_base_ = ['./resnet18_bic.py']

scaling = dict(reference='mean', curve='log', gain=1.0)
model = dict(
    backbone=dict(
        _delete_=True,
        type='CompactNet',
        stem_stride=2,
        widths=(16, 32, 64, 128),
        depths=(0, 1, 1, 1),
    )
)
train_dataloader = dict(
    batch_size=32,
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CentreCrop', size=70),
            dict(type='mmpretrain.RandomCrop', crop_size=64),
            dict(type='RandomFlip', prob=0.5),
            dict(type='mmpretrain.PackInputs'),
        ]
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage'),
            dict(type='CentreCrop', size=64),
            dict(type='mmpretrain.PackInputs'),
        ]
    )
)
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=3e-3, weight_decay=0.05, fused=True)
)
param_scheduler = [dict(type='CosineAnnealingLR', eta_min=0.0)]
