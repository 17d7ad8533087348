_base_ = [
    '../_base_/recipes/resnet18_sddc_fast.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b4inc1-5shot.py',
]
