_base_ = ['./resnet18-fast_mstar_b2inc2.py']

data_root = 'data/sar-acd'
sources = dict(_delete_=True, aircraft=dict(type='SARACD'))
phases = [['A220', 'Boeing787', 'Boeing737', 'A320321'], ['ARJ21'], ['A330']]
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
