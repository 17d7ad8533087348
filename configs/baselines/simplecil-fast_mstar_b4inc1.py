# SimpleCIL (Zhou et al., 2023): class means of frozen features.
_base_ = [
    '../_base_/recipes/frozen_vit.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b4inc1.py',
]

model = dict(readout=dict(type='NearestMean'))
