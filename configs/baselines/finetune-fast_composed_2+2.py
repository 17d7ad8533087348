# Fine-tuning: the lower bound. Old targets in the new scenes are taught as background.
_base_ = ['../hfkr/gfl-fast_composed_2+2.py']

model = dict(
    bbox_head=dict(train_old_outputs=True),
    distillers=None,
)
