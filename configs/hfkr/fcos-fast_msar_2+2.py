_base_ = ['./fcos-fast_msar_2.py']

phases = _base_.phases + [['oilcan', 'airplane']]
model = dict(
    norm_eval=True,
    # Not in the paper: a target labelled as a new class is none of the old ones.
    bbox_head=dict(exclusion_weight=8.0),
    distillers=dict(
        # This head has no box distributions, so its regression outputs are distilled. The weight
        # was chosen on validation scenes.
        response=dict(type='ElasticResponse', weight=0.25, box_weight=0.0),
        boxes=dict(type='TopBoxes'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
train_cfg = dict(max_epochs=8)
