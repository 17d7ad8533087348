# SAR-CNN and ViT-Ti with scale-and-shift tuning, fused by attention.
_base_ = ['./incsar.py']

model = dict(
    backbone=dict(
        vit=dict(
            backbone=dict(name='vit_tiny_patch16_224.augreg_in21k_ft_in1k', frozen=['']), every=1
        )
    ),
    neck=dict(type='AttentionFusion'),
    readout=dict(penalty='first-phase'),
)
train_cfg = dict(max_epochs=15)
find_unused_parameters = False
