# mmdet's own RetinaNet, with its schedule and pipelines, learning four SAR classes in two phases.
_base_ = ['mmdet::retinanet/retinanet_r50_fpn_1x_coco.py']

data_root = 'data/msar'
sources = dict(msar=dict(type='MSAR'))
phases = [['ship', 'bridge'], ['oilcan', 'airplane']]

model = dict(
    distillers=dict(
        # RetinaNet has no box distributions, so its box offsets are distilled.
        response=dict(type='ElasticResponse', box_weight=0.0),
        boxes=dict(type='TopBoxes'),
        features=dict(type='HFKR', wavelet='haar', weight=0.25),
    ),
)
# mmdet's learning rate is for 16 images per step.
auto_scale_lr = dict(enable=True)
