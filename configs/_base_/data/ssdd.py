data_root = 'data/ssdd'
sources = dict(ssdd=dict(type='SSDD'))
