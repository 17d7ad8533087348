# RanPAC (McDonnell et al., 2023): scales and shifts tuned on the first phase, then a ridge head.
_base_ = [
    '../_base_/recipes/frozen_vit.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b4inc1.py',
]

model = dict(
    backbone=dict(scale_shift=True),
    head=dict(type='CosineHead', scale=1.0, learn_scale=True),
    # A search on a phase of one class often picks the smallest penalty, which ruins the head.
    readout=dict(type='RidgeHead', projection=4000, penalty='first-phase'),
)
train_cfg = dict(type='EpochBasedTrainLoop', max_epochs=5)
optim_wrapper = dict(optimizer=dict(type='SGD', lr=0.01, momentum=0.9, weight_decay=5e-4))
param_scheduler = [dict(type='CosineAnnealingLR', eta_min=0.0)]
increment = dict(train_cfg=dict(type='ClosedFormLoop'))
