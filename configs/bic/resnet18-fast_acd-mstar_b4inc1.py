_base_ = ['./resnet18-fast_mstar_b2inc2.py']

data_root = 'data'
sources = dict(
    _delete_=True,
    aircraft=dict(
        type='SARACD',
        folder='sar-acd',
        classes=['A220', 'A320321', 'A330', 'ARJ21', 'Boeing737', 'Boeing787'],
    ),
    vehicles=dict(
        type='MSTAR',
        folder='mstar',
        classes=['2S1', 'BMP2', 'BRDM2', 'BTR60', 'BTR70', 'D7', 'T62', 'T72', 'ZIL131', 'ZSU234'],
    ),
)
_vehicles = ['ZIL131', 'D7', 'BTR70', 'T72', 'BMP2', 'BRDM2', 'T62', 'BTR60', '2S1', 'ZSU234']
phases = [['A220', 'Boeing787', 'Boeing737', 'A320321'], ['ARJ21'], ['A330']]
phases += [[name] for name in _vehicles]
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
