# mmdet's FCOS, with the network size and the schedule of the fast GFL recipe.
_base_ = ['./gfl_fast.py']

model = dict(
    type='FCOS',
    bbox_head=dict(
        _delete_=True,
        type='FCOSHead',
        feat_channels=48,
        stacked_convs=1,
        norm_cfg=None,
        strides=[8, 16, 32],
        regress_ranges=[(-1, 64), (64, 128), (128, 1e8)],
        center_sampling=True,
        centerness_on_reg=True,
        norm_on_bbox=True,
        loss_cls=dict(type='FocalLoss', use_sigmoid=True),
        loss_bbox=dict(type='GIoULoss'),
        init_cfg=dict(
            type='Kaiming',
            layer='Conv2d',
            override=[
                dict(type='Normal', name='conv_cls', std=0.01, bias_prob=0.01),
                # Distances pass through a ReLU, so they start well above zero.
                dict(type='Normal', name='conv_reg', std=0.01, bias=2.0),
                dict(type='Normal', name='conv_centerness', std=0.01),
            ],
        ),
    ),
    train_cfg=None,
)
