_base_ = ['../_base_/recipes/gfl_fast.py', '../_base_/data/composed.py']

phases = [['BMP2', 'BTR70']]
# The folder holds every phase's scenes, and its test scenes mix all seven classes.
train_dataloader = dict(dataset=dict(unseen='drop'))
test_dataloader = dict(dataset=dict(unseen='ignore'))
