_base_ = ['./gfl-fast_ssdd_1.py']

phases = _base_.phases + [['BMP2', 'BTR70']]
model = dict(
    norm_eval=True,
    backbone=dict(frozen=['']),
    # Neither is in the paper. The teacher takes vehicles for ships, so the labels overrule it on
    # the scenes themselves, and it is distilled on altered ones.
    bbox_head=dict(exclusion_weight=8.0),
    rehearsal=dict(type='AlteredScenes'),
    distillers=dict(
        response=dict(type='ElasticResponse', box_weight=2.0),
        features=dict(type='HFKR', wavelet='haar', weight=4.0),
    ),
)
train_dataloader = dict(batch_size=4)
train_cfg = dict(max_epochs=3)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
