_base_ = ['../_base_/recipes/gfl_r50.py', '../_base_/data/aircraft.py']

phases = [['A220', 'A320/321'], ['A330', 'ARJ21'], ['Boeing737', 'Boeing787'], ['other']]
model = dict(
    distillers=dict(
        response=dict(type='ElasticResponse'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
