_base_ = [
    '../_base_/recipes/incsar.py',
    '../_base_/data/aircraft_chips.py',
    '../_base_/protocols/aircraft_b4inc1.py',
]

# Aircraft fill their chips, so training zooms no further in.
model = dict(
    backbone=dict(cnn=dict(train_crop=128, denoiser=dict(rank=2)), vit=dict(train_crop=128))
)
