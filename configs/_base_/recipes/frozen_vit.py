# A pretrained ViT-Ti on 96 px that no phase changes. The papers use ViT-B/16 on 224 px.
_base_ = ['./chips.py']

scaling = dict(reference='mean', curve='log')
model = dict(
    type='IncrementalClassifier',
    backbone=dict(
        type='TimmBackbone',
        name='vit_tiny_patch16_224.augreg_in21k_ft_in1k',
        pretrained=True,
        frozen=[''],
        options=dict(img_size=96),
    ),
)
steps = dict(readout=dict(type='FitReadout'))

_pipeline = [
    dict(type='LoadSarImage', cache_mb=1024),
    dict(type='CentreCrop', size=48, resize=96),
    dict(type='mmpretrain.PackInputs'),
]
train_dataloader = dict(batch_size=48, dataset=dict(pipeline=_pipeline))
test_dataloader = dict(dataset=dict(pipeline=_pipeline))
train_cfg = dict(type='ClosedFormLoop')
