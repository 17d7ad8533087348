_base_ = ['../_base_/recipes/gfl_fast.py', '../_base_/data/ssdd_composed.py']

phases = [['ship']]
train_dataloader = dict(
    batch_size=8,
    dataset=dict(
        unseen='drop',
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CropRoundTarget', size=192),
            dict(type='mmdet.LoadAnnotations'),
            dict(type='mmdet.RandomFlip', prob=0.75, direction=['horizontal', 'vertical', 'diagonal']),
            dict(type='mmdet.PackDetInputs'),
        ],
    ),
)
test_dataloader = dict(dataset=dict(unseen='ignore'))
train_cfg = dict(max_epochs=30)
