# Fine-tuning: the lower bound.
_base_ = ['../bic/resnet18-fast_mstar_b2inc2_30e.py']

model = dict(head=dict(balance=None), distillers=None)
steps = dict(herding=None, correction=None)
