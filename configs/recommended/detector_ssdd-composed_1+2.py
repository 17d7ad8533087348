_base_ = ['../_base_/recipes/recommended_detector.py', '../_base_/data/ssdd_composed.py']

phases = [['ship'], ['BMP2', 'BTR70']]
train_dataloader = dict(dataset=dict(unseen='drop'))
test_dataloader = dict(dataset=dict(unseen='ignore'))
