_base_ = ['./gfl_msar_2.py']

phases = _base_.phases + [['oilcan', 'airplane']]
model = dict(
    distillers=dict(
        response=dict(type='ElasticResponse'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
