# Aircraft fill their chips, so a wider crop is shrunk to the same input.
_base_ = ['./resnet18_sddc_fast.py']

_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=102, resize=64),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
