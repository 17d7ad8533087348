_base_ = ['../_base_/recipes/gfl_fast.py', '../_base_/data/msar.py']

phases = [['ship', 'bridge']]
