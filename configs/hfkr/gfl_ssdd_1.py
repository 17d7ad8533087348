_base_ = ['../_base_/recipes/gfl_r50.py', '../_base_/data/ssdd.py']

phases = [['ship']]
