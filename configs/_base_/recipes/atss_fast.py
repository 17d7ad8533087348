# mmdet's ATSS, with the network size and the schedule of the fast GFL recipe.
_base_ = ['./gfl_fast.py']

model = dict(
    type='ATSS',
    bbox_head=dict(
        _delete_=True,
        type='ATSSHead',
        feat_channels=48,
        stacked_convs=1,
        norm_cfg=None,
        anchor_generator=_base_.model.bbox_head.anchor_generator,
        bbox_coder=dict(type='DeltaXYWHBBoxCoder', target_stds=[0.1, 0.1, 0.2, 0.2]),
        loss_cls=dict(type='FocalLoss', use_sigmoid=True),
        loss_bbox=dict(type='GIoULoss', loss_weight=2.0),
        init_cfg=dict(
            type='Kaiming',
            layer='Conv2d',
            override=[
                dict(type='Normal', name='atss_cls', std=0.01, bias_prob=0.01),
                dict(type='Normal', name='atss_reg', std=0.01),
                dict(type='Normal', name='atss_centerness', std=0.01),
            ],
        ),
    ),
)
