_base_ = ['./resnet18-fast_acd_b4inc1.py']

data_root = 'data'
sources = dict(
    aircraft=dict(
        folder='sar-acd', classes=['A220', 'A320321', 'A330', 'ARJ21', 'Boeing737', 'Boeing787']
    ),
    vehicles=dict(
        type='MSTAR',
        folder='mstar',
        classes=['2S1', 'BMP2', 'BRDM2', 'BTR60', 'BTR70', 'D7', 'T62', 'T72', 'ZIL131', 'ZSU234'],
    ),
)
_vehicles = ['ZIL131', 'D7', 'BTR70', 'T72', 'BMP2', 'BRDM2', 'T62', 'BTR60', '2S1', 'ZSU234']
phases = _base_.phases + [[name] for name in _vehicles]
