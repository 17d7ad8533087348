_base_ = ['./erd-fast_composed_2+2.py']

phases = _base_.phases + [['2S1', 'BRDM2'], ['T62']]
