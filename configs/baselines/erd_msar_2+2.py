# ERD (Feng et al., 2022).
_base_ = ['../hfkr/gfl_msar_2+2.py']

model = dict(
    distillers=dict(
        _delete_=True,
        response=dict(type='ElasticResponse'),
    ),
)
