# LwF (Li and Hoiem, 2016). It keeps no exemplar.
_base_ = ['../bic/resnet18-fast_mstar_b2inc2_30e.py']

model = dict(
    head=dict(balance=None, new_logits_only=True),
    distillers=dict(logits=dict(weight=3.0, balance=None), separation=None),
)
steps = dict(herding=None, correction=None)
