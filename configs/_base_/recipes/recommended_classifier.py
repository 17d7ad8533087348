# Fixed features under three kernel regressions. No phase takes a gradient step or keeps an image.
_base_ = ['./chips.py']

# The model uses only the order of the pixels, so their units do not matter.
scaling = dict(reference='mean')
imagery = dict(any_units=True)
model = dict(type='KernelEnsemble')
steps = dict(sums=dict(type='AddToSums'))

# The largest crop that the model reads. Negative values mark the padding around a smaller chip.
_pipeline = [
    dict(type='LoadSarImage'),
    dict(type='CentreCrop', size=384, fill=-1),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(batch_size=64, dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
train_cfg = dict(type='ClosedFormLoop')
