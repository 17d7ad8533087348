_base_ = ['../_base_/recipes/recommended_detector.py', '../_base_/data/composed.py']

phases = [['BMP2', 'BTR70'], ['T72', 'BTR60'], ['2S1', 'BRDM2'], ['T62']]
train_dataloader = dict(dataset=dict(unseen='drop'))
test_dataloader = dict(dataset=dict(unseen='ignore'))
