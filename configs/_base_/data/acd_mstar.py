_base_ = ['./joined.py']

sources = dict(
    aircraft=dict(
        _delete_=True,
        type='SARACD',
        folder='sar-acd',
        classes=['A220', 'A320321', 'A330', 'ARJ21', 'Boeing737', 'Boeing787'],
    ),
    ships=None,
)
