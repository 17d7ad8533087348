data_root = 'data/sar-acd'
sources = dict(aircraft=dict(type='SARACD'))
