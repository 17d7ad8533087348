# Joint training: the upper bound.
_base_ = ['../hfkr/gfl-fast_composed_2.py']

phases = [['BMP2', 'BTR70', 'T72', 'BTR60']]
