_base_ = ['./gfl-fast_msar_2.py']

phases = _base_.phases + [['oilcan', 'airplane']]
model = dict(
    norm_eval=True,
    # Not in the paper: a target labelled as a new class is none of the old ones.
    bbox_head=dict(exclusion_weight=8.0),
    distillers=dict(
        response=dict(type='ElasticResponse'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
