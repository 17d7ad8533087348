_base_ = [
    '../_base_/recipes/incsar.py',
    '../_base_/data/joined.py',
    '../_base_/protocols/aircraft_b4inc1.py',
]

phases = _base_.phases + [
    ['ZIL131'],
    ['D7'],
    ['BTR70'],
    ['T72'],
    ['BMP2'],
    ['BRDM2'],
    ['T62'],
    ['BTR60'],
    ['2S1'],
    ['ZSU234'],
    ['Bulk Carrier'],
    ['Container'],
    ['Tanker'],
]
# Aircraft fill their chips, so training zooms no further in.
model = dict(
    backbone=dict(cnn=dict(train_crop=128, denoiser=dict(rank=2)), vit=dict(train_crop=128))
)
