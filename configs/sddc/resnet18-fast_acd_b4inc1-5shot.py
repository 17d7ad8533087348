_base_ = [
    '../_base_/recipes/resnet18_sddc_fast.py',
    '../_base_/data/sar_acd.py',
    '../_base_/protocols/acd_b4inc1.py',
]

_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=102, resize=64),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
