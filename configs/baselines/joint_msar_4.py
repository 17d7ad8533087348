# Joint training: the upper bound.
_base_ = ['../hfkr/gfl_msar_2.py']

phases = [['ship', 'bridge', 'oilcan', 'airplane']]
