_base_ = ['../_base_/recipes/atss_fast.py', '../_base_/data/msar.py']

phases = [['ship', 'bridge']]
