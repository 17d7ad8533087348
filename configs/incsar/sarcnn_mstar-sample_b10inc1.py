_base_ = [
    '../_base_/recipes/sarcnn.py',
    '../_base_/data/mstar_sample.py',
    '../_base_/protocols/mstar-sample_b10inc1.py',
]
