_base_ = [
    '../_base_/recipes/sarcnn.py',
    '../_base_/data/mstar_fusar.py',
    '../_base_/protocols/mstar-fusar_b10inc1.py',
]
