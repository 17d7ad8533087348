_base_ = [
    '../_base_/recipes/resnet18_sddc.py',
    '../_base_/data/aircraft_chips.py',
    '../_base_/protocols/aircraft_b4inc1.py',
]

_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=128),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
