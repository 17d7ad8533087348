# The short schedule that the baselines and ablations share.
_base_ = [
    '../_base_/recipes/resnet18_bic_fast.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b2inc2.py',
]
