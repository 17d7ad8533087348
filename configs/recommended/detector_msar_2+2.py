_base_ = ['../_base_/recipes/recommended_detector.py', '../_base_/data/msar.py']

phases = [['ship', 'bridge'], ['oilcan', 'airplane']]
