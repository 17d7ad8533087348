# Weight aligning (Zhao et al., 2020).
_base_ = ['../bic/resnet18-fast_mstar_b2inc2_30e.py']

model = dict(head=dict(balance=1.0), distillers=dict(logits=dict(balance=1.0), separation=None))
steps = dict(correction=dict(learn=[]))
