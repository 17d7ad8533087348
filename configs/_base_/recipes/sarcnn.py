# IncSAR's CNN branch, as the authors' code runs it.
_base_ = ['./chips.py']

scaling = dict(reference='full-scale')
model = dict(
    type='IncrementalClassifier',
    backbone=dict(
        type='Branches',
        cnn=dict(
            backbone=dict(type='SARCNN'),
            denoiser=dict(type='RPCA', rank=10),
            train_crop=32,
            size=70,
        ),
    ),
    head=dict(type='CosineHead', scale=1.0, learn_scale=True),
    readout=dict(type='RidgeHead', projection=10000, penalty='each-phase', cosine=True),
)
steps = dict(denoiser=dict(type='FitBackbone'), readout=dict(type='FitReadout'))

_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=128),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(batch_size=48, dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=30)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01, momentum=0.9, weight_decay=5e-4))
param_scheduler = [dict(type='CosineAnnealingLR', eta_min=0.0)]
default_hooks = dict(checkpoint=dict(interval=5))

increment = dict(train_cfg=dict(type='ClosedFormLoop'))
