_base_ = [
    '../_base_/recipes/recommended_classifier.py',
    '../_base_/data/sar_acd.py',
    '../_base_/protocols/acd_b4inc1.py',
]

# Aircraft are larger than vehicles. MSTAR's smallest chips still fill this crop.
_pipeline = [
    dict(type='LoadSarImage'),
    dict(type='CentreCrop', size=128, fill=None, resize=96),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
