# Hybrid loss and bias correction. The paper gives no momentum, decay, crop size or pretraining.
_base_ = ['./chips.py']

scaling = dict(reference='mean', curve='log', gain=1.0)
model = dict(
    type='IncrementalClassifier',
    backbone=dict(type='TimmBackbone', name='resnet18.tv_in1k', pretrained=True),
    head=dict(type='LinearHead', balance=0.5),
    distillers=dict(
        logits=dict(type='OldLogits', temperature=2.0, balance=0.5),
        separation=dict(type='Separation', margin=0.5, negatives=2),
    ),
)
steps = dict(
    herding=dict(type='Herding', per_class=20),
    correction=dict(type='BiasCorrection', align=True, learn=['offset']),
)

train_dataloader = dict(
    batch_size=64,
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage', cache_mb=1024),
            dict(type='CentreCrop', size=70),
            dict(type='mmpretrain.RandomCrop', crop_size=64),
            dict(type='RandomFlip', prob=0.5),
            dict(type='mmpretrain.PackInputs'),
        ]
    ),
)
test_dataloader = dict(
    dataset=dict(
        pipeline=[
            dict(type='LoadSarImage'),
            dict(type='CentreCrop', size=64),
            dict(type='mmpretrain.PackInputs'),
        ]
    )
)

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=120)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01, momentum=0.9, weight_decay=5e-4))
param_scheduler = [dict(type='MultiStepLR', milestones=[40, 80], gamma=0.1)]
default_hooks = dict(checkpoint=dict(interval=10))
