# LwF (Li and Hoiem, 2016) on a detector: softened old scores at every location.
_base_ = ['../hfkr/gfl-fast_composed_2+2.py']

model = dict(
    distillers=dict(
        _delete_=True,
        scores=dict(type='OldScores', match='softened'),
    ),
)
