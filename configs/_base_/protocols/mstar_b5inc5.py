phases = [['ZIL131', 'D7', 'BTR70', 'T72', 'BMP2'], ['BRDM2', 'T62', 'BTR60', '2S1', 'ZSU234']]
