data_root = 'data/mstar'
sources = dict(mstar=dict(type='MSTAR'))
