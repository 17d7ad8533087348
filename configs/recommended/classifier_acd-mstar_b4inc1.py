_base_ = [
    '../_base_/recipes/recommended_classifier.py',
    '../_base_/data/acd_mstar.py',
    '../_base_/protocols/acd-mstar_b4inc1.py',
]
