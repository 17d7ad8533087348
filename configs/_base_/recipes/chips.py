# What every classifier shares.
_base_ = ['../runtime.py']

# `order` shuffles the classes and `shots` draws the chips; randomness.seed is training's own.
seeds = dict(order=None, shots=0)
train_dataloader = dict(
    sampler=dict(type='DefaultSampler', shuffle=True),
    dataset=dict(type='ChipDataset'),
)
test_dataloader = dict(
    batch_size=64,
    sampler=dict(type='DefaultSampler', shuffle=False),
    dataset=dict(type='ChipDataset'),
)
test_evaluator = dict(type='TopOne')
