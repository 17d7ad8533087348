# FeCAM (Goswami et al., 2023): a Mahalanobis distance for each class.
_base_ = [
    '../_base_/recipes/frozen_vit.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b4inc1.py',
]

model = dict(readout=dict(type='Mahalanobis'))
