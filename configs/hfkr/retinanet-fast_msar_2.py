_base_ = ['../_base_/recipes/retinanet_fast.py', '../_base_/data/msar.py']

phases = [['ship', 'bridge']]
