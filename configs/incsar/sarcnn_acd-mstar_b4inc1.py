_base_ = [
    '../_base_/recipes/sarcnn.py',
    '../_base_/data/acd_mstar.py',
    '../_base_/protocols/acd-mstar_b4inc1.py',
]

# Aircraft fill their chips, so training zooms no further in.
model = dict(backbone=dict(cnn=dict(train_crop=128, denoiser=dict(rank=2))))
