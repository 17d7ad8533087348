# LEAKS THE LABEL. The paper's protocol pads whole chips, whose size on MSTAR names the class.
_base_ = ['./incsar_mstar_b4inc1.py']

_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=224),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
