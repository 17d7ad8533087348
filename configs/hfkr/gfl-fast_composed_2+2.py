_base_ = ['./gfl-fast_composed_2.py']

phases = _base_.phases + [['T72', 'BTR60']]
model = dict(
    norm_eval=True,
    # These vehicles look alike. Set it to 0 where old targets never appear in the new scenes.
    bbox_head=dict(exclusion_weight=8.0),
    distillers=dict(
        response=dict(type='ElasticResponse'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
