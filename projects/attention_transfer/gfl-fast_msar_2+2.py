_base_ = ['../../configs/hfkr/gfl-fast_msar_2.py']

custom_imports = dict(imports=['projects.attention_transfer.distiller'])

phases = _base_.phases + [['oilcan', 'airplane']]
model = dict(
    norm_eval=True,
    distillers=dict(
        response=dict(type='ElasticResponse'),
        features=dict(type='AttentionTransfer', weight=1.0),
    ),
)
