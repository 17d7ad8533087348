_base_ = ['./resnet18-fast_acd-mstar_b4inc1.py']

data_root = 'data/sar-acd'
sources = dict(_delete_=True, aircraft=dict(type='SARACD'))
phases = [['A220', 'Boeing787', 'Boeing737', 'A320321'], ['ARJ21'], ['A330']]
