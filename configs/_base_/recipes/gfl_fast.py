# The same detector, shrunk until a phase takes a minute or two on two CPU cores. No download.
_base_ = ['./gfl_r50.py']

scaling = dict(_delete_=True, reference='mean', curve='log')
model = dict(
    norm_eval=False,
    data_preprocessor=dict(mean=[0.65], std=[0.5]),
    backbone=dict(_delete_=True, type='CompactNet', out_indices=(1, 2, 3)),
    neck=dict(
        out_channels=48,
        add_extra_convs=False,
        num_outs=3,
        norm_cfg=dict(type='BN'),
    ),
    bbox_head=dict(
        feat_channels=48,
        stacked_convs=1,
        # With no group norm, a prediction depends only on the pixels near it.
        norm_cfg=None,
        anchor_generator=dict(octave_base_scale=4, strides=[8, 16, 32]),
        reg_max=7,
        init_cfg=dict(
            type='Kaiming',
            layer='Conv2d',
            override=[
                dict(type='Normal', name='gfl_cls', std=0.01, bias_prob=0.01),
                dict(type='Normal', name='gfl_reg', std=0.01),
            ],
        ),
    ),
)

train_dataloader = dict(
    batch_size=4,
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='mmdet.LoadAnnotations'),
            dict(type='mmdet.RandomCrop', crop_size=(256, 256)),
            dict(type='mmdet.RandomFlip', prob=0.5),
            dict(type='mmdet.PackDetInputs'),
        ]
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage'),
            dict(type='mmdet.LoadAnnotations'),
            dict(type='mmdet.PackDetInputs'),
        ]
    ),
)

train_cfg = dict(max_epochs=5)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=3e-3, weight_decay=0.05, fused=True)
)
auto_scale_lr = dict(enable=False)
# With no `end`, the cosine follows train_cfg.max_epochs.
param_scheduler = [
    dict(type='LinearLR', start_factor=0.05, by_epoch=False, begin=0, end=30),
    dict(type='CosineAnnealingLR', eta_min_ratio=0.01, convert_to_iter_based=True),
]
