_base_ = ['./gfl-fast_msar_2.py']

phases = _base_.phases + [['oilcan', 'airplane']]
model = dict(
    norm_eval=True,
    distillers=dict(
        response=dict(type='ElasticResponse'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
