# SDDC. The paper gives no input size, cosine scale, momentum, decay or number of mixing rounds.
_base_ = ['./chips.py']

scaling = dict(reference='full-scale', gain=4.0)
model = dict(
    type='IncrementalClassifier',
    backbone=dict(type='TimmBackbone', name='resnet18.tv_in1k', pretrained=True),
    head=dict(type='CosineHead', scale=16.0, freeze_old=True),
    augments=dict(
        mixed=dict(type='MixedClasses', rounds=4, alpha=2.0, ordered=True),
        rotated=dict(type='RotatedClasses', turns=[1, 2]),
    ),
)
steps = dict(imprint=dict(type='Imprint', when='after'))

_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=64),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(batch_size=32, dataset=dict(shots=5, pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=50)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01, momentum=0.9, weight_decay=5e-4))
param_scheduler = [dict(type='MultiStepLR', milestones=[30, 40], gamma=0.1)]

increment = dict(
    model=dict(
        augments=None,
        norm_eval=True,
        backbone=dict(frozen=['conv1', 'bn1', 'layer1', 'layer2', 'layer3']),
    ),
    steps=dict(imprint=dict(when='before')),
    train_cfg=dict(max_epochs=60),
    optim_wrapper=dict(
        optimizer=dict(lr=1e-3, weight_decay=0.0),
        # At the paper's rate, five chips of one class pull every feature towards that class.
        paramwise_cfg=dict(custom_keys=dict(backbone=dict(lr_mult=0.01))),
    ),
    param_scheduler=[dict(type='MultiStepLR', milestones=[30], gamma=0.1)],
    # An epoch is one step.
    default_hooks=dict(checkpoint=dict(interval=0)),
)
