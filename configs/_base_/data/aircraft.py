data_root = 'data/sar-aircraft'
sources = dict(aircraft=dict(type='SARAircraft'))
