# A shared network, one small head for each lesson, and a box classifier that is kept as sums.
# docs/detector.md describes it.
_base_ = ['../runtime.py']

scaling = dict(reference='mean', curve='linear')
model = dict(
    type='RidgeDetector',
    trunk=dict(
        type='ShallowResNet', name='resnet18.tv_in1k', pretrained=True, frozen=('conv1', 'bn1')
    ),
)
steps = dict(boxes=dict(type='TeachBoxes'))
tiling = dict(tile=1024, overlap=128, whole=1536)

# The number of labelled targets sets the length of an epoch.
train_dataloader = dict(
    batch_size=16,
    dataset=dict(type='SceneCrops', crops_per_target=3.5, min_crops=1280, max_crops=16000),
)
test_dataloader = dict(
    batch_size=1, dataset=dict(type='SceneDataset', pipeline=[dict(type='LoadSarImage')])
)
test_evaluator = dict(type='MeanAP')

train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=10)
amp = 'auto'
optim_wrapper = dict(
    optimizer=dict(type='ConvMuon', lr=6e-3, weight_decay=0.05),
    paramwise_cfg=dict(custom_keys=dict(trunk=dict(lr_mult=0.25))),
    clip_grad=dict(max_norm=5, foreach=True),
)
param_scheduler = [
    dict(type='LinearLR', start_factor=0.02, by_epoch=False, end=50),
    dict(type='PolyLR', power=1.0, convert_to_iter_based=True),
]

# Held-out scenes stop the training, calibrate the scores and set the default threshold.
val_share = 0.08
val_cfg = dict(steps=[])
val_evaluator = dict(type='AnyClassAP')
custom_hooks = [
    dict(
        type='EMAHook',
        ema_type='MomentumAnnealingEMA',
        momentum=0.03,
        gamma=40,
        interval=4,
        update_buffers=True,
    ),
    dict(type='EarlyStoppingHook', monitor='AP', rule='greater', patience=4, min_delta=0.1),
]

# A later phase trains only its head.
increment = dict(
    train_dataloader=dict(
        batch_size=8,
        dataset=dict(
            crops_per_target=6,
            min_crops=1280,
            max_crops=4000,
            clutter=0.5,
            mosaic=0.2,
            radiometry=0.4,
        ),
    ),
    optim_wrapper=dict(optimizer=dict(lr=8e-3)),
)
