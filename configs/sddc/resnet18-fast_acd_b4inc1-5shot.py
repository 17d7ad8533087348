_base_ = ['./resnet18-fast_mstar_b4inc1-5shot.py']

data_root = 'data/sar-acd'
sources = dict(_delete_=True, aircraft=dict(type='SARACD'))
phases = [['A220', 'Boeing787', 'Boeing737', 'A320321'], ['ARJ21'], ['A330']]
_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=102, resize=64),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
