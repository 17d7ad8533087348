# SAR-CNN and a frozen TinyViT, fused late.
_base_ = ['./incsar.py']

model = dict(
    backbone=dict(
        vit=dict(
            backbone=dict(
                name='tiny_vit_5m_224.dist_in22k_ft_in1k', scale_shift=False, frozen=['']
            ),
            every=0,
        )
    )
)
