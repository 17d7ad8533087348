_base_ = [
    '../_base_/recipes/recommended_classifier.py',
    '../_base_/data/sar_acd.py',
    '../_base_/protocols/acd_b4inc1.py',
]
