_base_ = ['./gfl-fast_ssdd_1.py']

phases = _base_.phases + [['BMP2', 'BTR70']]
model = dict(
    norm_eval=True,
    distillers=dict(
        response=dict(type='ElasticResponse'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
train_cfg = dict(max_epochs=4)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
