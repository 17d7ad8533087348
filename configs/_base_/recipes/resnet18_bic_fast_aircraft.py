# Aircraft fill their chips, so a wider crop is shrunk to the same input.
_base_ = ['./resnet18_bic_fast.py']

train_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CentreCrop', size=112, resize=70),
            dict(type='mmpretrain.RandomCrop', crop_size=64),
            dict(type='RandomFlip', prob=0.5),
            dict(type='mmpretrain.PackInputs'),
        ]
    )
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CentreCrop', size=102, resize=64),
            dict(type='mmpretrain.PackInputs'),
        ]
    )
)
