# RILOD (Li et al., 2019), adapted to GFL.
_base_ = ['../hfkr/gfl-fast_composed_2+2.py']

model = dict(
    distillers=dict(
        _delete_=True,
        scores=dict(type='OldScores', match='scores'),
        boxes=dict(type='TopBoxes', count=100),
        features=dict(type='FeatureMaps', loss='smooth-l1'),
    ),
)
