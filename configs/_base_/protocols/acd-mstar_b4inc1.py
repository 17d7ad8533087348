_base_ = ['./acd_b4inc1.py']

phases = _base_.phases + [
    ['ZIL131'],
    ['D7'],
    ['BTR70'],
    ['T72'],
    ['BMP2'],
    ['BRDM2'],
    ['T62'],
    ['BTR60'],
    ['2S1'],
    ['ZSU234'],
]
