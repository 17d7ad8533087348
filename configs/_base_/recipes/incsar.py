# SAR-CNN and ViT-B/16, fused late. As in the authors' code, all of the ViT is tuned;
# model.backbone.vit.backbone.frozen="['']" leaves only its scales and shifts to train.
_base_ = ['./sarcnn.py']

model = dict(
    backbone=dict(
        vit=dict(
            backbone=dict(
                type='TimmBackbone',
                name='vit_base_patch16_224.augreg_in21k_ft_in1k',
                pretrained=True,
                scale_shift=True,
            ),
            train_crop=48,
            size=224,
            # 10 epochs' steps, spread over the CNN's 30.
            every=3,
        )
    )
)
find_unused_parameters = True
# An epoch takes minutes on a CPU.
default_hooks = dict(checkpoint=dict(interval=1))
