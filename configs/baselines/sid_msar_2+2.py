# SID (Peng et al., 2021), rebuilt from second-hand descriptions.
_base_ = ['../hfkr/gfl_msar_2+2.py']

model = dict(
    distillers=dict(
        _delete_=True,
        scores=dict(type='OldScores', match='logits'),
        towers=dict(type='FeatureMaps', maps='towers'),
        pairs=dict(type='PairDistances'),
    ),
)
