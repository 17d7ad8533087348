# A narrow residual network from scratch, for a quarter of the epochs. SGD would leave the new
# classes, whose loss weighs only a tenth, unlearned in so few steps.
_base_ = ['./resnet18_bic.py']

model = dict(
    backbone=dict(
        _delete_=True,
        type='CompactNet',
        stem_stride=2,
        widths=(16, 32, 64, 128),
        depths=(0, 1, 1, 1),
    )
)
train_dataloader = dict(batch_size=32)
train_cfg = dict(max_epochs=30)
optim_wrapper = dict(
    optimizer=dict(_delete_=True, type='AdamW', lr=3e-3, weight_decay=0.05, fused=True)
)
param_scheduler = [dict(type='CosineAnnealingLR', eta_min=0.0)]
