_base_ = ['../_base_/recipes/gfl_fast.py', '../_base_/data/ssdd_composed.py']

phases = [['ship']]
train_dataloader = dict(dataset=dict(unseen='drop'))
test_dataloader = dict(dataset=dict(unseen='ignore'))
train_cfg = dict(max_epochs=10)
