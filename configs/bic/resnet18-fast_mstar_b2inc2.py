_base_ = ['./resnet18-fast_mstar_b2inc2_30e.py']

train_cfg = dict(max_epochs=75)
