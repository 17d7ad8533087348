_base_ = [
    '../_base_/recipes/incsar.py',
    '../_base_/data/mstar.py',
    '../_base_/protocols/mstar_b4inc1.py',
]
