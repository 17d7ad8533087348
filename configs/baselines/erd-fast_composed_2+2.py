# ERD (Feng et al., 2022).
_base_ = ['../hfkr/gfl-fast_composed_2+2.py']

model = dict(
    distillers=dict(
        _delete_=True,
        response=dict(type='ElasticResponse'),
    ),
)
