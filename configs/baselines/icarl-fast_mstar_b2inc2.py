# iCaRL (Rebuffi et al., 2017) with softmax losses, predicting by its head.
_base_ = ['../bic/resnet18-fast_mstar_b2inc2_30e.py']

model = dict(head=dict(balance=None), distillers=dict(logits=dict(balance=None), separation=None))
steps = dict(correction=None)
