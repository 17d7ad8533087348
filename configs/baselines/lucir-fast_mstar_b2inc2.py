# LUCIR (Hou et al., 2019). Here the features keep their last ReLU.
_base_ = ['../bic/resnet18-fast_mstar_b2inc2_30e.py']

model = dict(
    head=dict(_delete_=True, type='CosineHead', scale=8.0, learn_scale=True, freeze_old=True),
    distillers=dict(logits=None, features=dict(type='FeatureDirection', weight=5.0)),
)
steps = dict(correction=None)
