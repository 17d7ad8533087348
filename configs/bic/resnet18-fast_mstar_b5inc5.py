_base_ = [
    '../_base_/recipes/resnet18_bic_fast.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b5inc5.py',
]

train_cfg = dict(max_epochs=75)
