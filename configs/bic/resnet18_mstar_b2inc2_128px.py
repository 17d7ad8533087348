# Whole chips with linear pixels, which is the most literal reading of the paper.
_base_ = ['./resnet18_mstar_b2inc2.py']

scaling = dict(_delete_=True, reference='full-scale', gain=4.0)
train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CentreCrop', size=128),
            dict(type='mmpretrain.RandomCrop', crop_size=128, padding=4, padding_mode='reflect'),
            dict(type='RandomFlip', prob=0.5),
            dict(type='mmpretrain.PackInputs'),
        ]
    )
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage'),
            dict(type='CentreCrop', size=128),
            dict(type='mmpretrain.PackInputs'),
        ]
    )
)
