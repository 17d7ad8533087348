# ALICE (Peng et al., 2022), without its second view and projection head.
_base_ = ['../sddc/resnet18-fast_mstar_b4inc1-5shot.py']

model = dict(
    head=dict(scale=30.0, margin=0.4),
    augments=dict(mixed=dict(alpha=20.0, ordered=False), rotated=None),
)
increment = dict(train_cfg=dict(type='ClosedFormLoop'))
