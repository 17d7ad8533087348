data_root = 'data/msar'
sources = dict(msar=dict(type='MSAR', balanced=True))
