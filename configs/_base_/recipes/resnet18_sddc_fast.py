# A narrow residual network from scratch, with one round of mixing and fewer epochs.
_base_ = ['./resnet18_sddc.py']

scaling = dict(reference='mean', curve='log', gain=1.0)
model = dict(
    backbone=dict(
        _delete_=True,
        type='CompactNet',
        stem_stride=2,
        widths=(16, 32, 64, 256),
        depths=(0, 1, 1, 0),
    ),
    augments=dict(mixed=dict(rounds=1)),
)
train_cfg = dict(max_epochs=15)
optim_wrapper = dict(optimizer=dict(lr=0.05))
param_scheduler = [dict(type='CosineAnnealingLR', eta_min=0.0)]
increment = dict(
    model=dict(backbone=dict(frozen=['0', '1', '2'])),
    train_cfg=dict(max_epochs=20),
    optim_wrapper=dict(optimizer=dict(lr=1e-5), paramwise_cfg=None),
    param_scheduler=[dict(type='MultiStepLR', milestones=[10], gamma=0.1)],
)
