# BiC (Wu et al., 2019): a scale and an offset, learned on two chips of each class that are kept
# out of training.
_base_ = ['./wa-fast_mstar_b2inc2.py']

train_dataloader = dict(dataset=dict(reserve=2))
steps = dict(correction=dict(align=False, learn=['scale', 'offset'], data='reserved', penalty=0.1))
