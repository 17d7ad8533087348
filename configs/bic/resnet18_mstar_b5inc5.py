_base_ = [
    '../_base_/recipes/resnet18_bic.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b5inc5.py',
]
