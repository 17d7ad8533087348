# ViT-Ti on 96 px in place of ViT-B/16 on 224 px, and a narrower projection.
_base_ = ['./incsar_mstar_b4inc1.py']

model = dict(
    backbone=dict(
        vit=dict(
            backbone=dict(
                name='vit_tiny_patch16_224.augreg_in21k_ft_in1k',
                frozen=[''],
                options=dict(img_size=96),
            ),
            train_crop=96,
            size=96,
        )
    ),
    readout=dict(projection=4000),
)
