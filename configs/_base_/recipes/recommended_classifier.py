# Fixed filters under a kernel head. No phase takes a gradient step, and none keeps an image.
_base_ = ['./chips.py']

scaling = dict(reference='mean')
model = dict(
    type='IncrementalClassifier',
    backbone=dict(type='FixedFilters', scattering=3.0),
    # The last 1,017 features are the scattering transform's.
    readout=dict(
        type='KernelRidge', penalty=0.03, coarse=dict(channels=1017, width=2048, share=0.4)
    ),
)
steps = dict(readout=dict(type='FitReadout', mirror=True))

_pipeline = [
    dict(type='LoadSarImage'),
    dict(type='CentreCrop', size=96, fill=None, resize=96),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(batch_size=64, dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
train_cfg = dict(type='ClosedFormLoop')
