_base_ = ['../_base_/recipes/fcos_fast.py', '../_base_/data/msar.py']

phases = [['ship', 'bridge']]
