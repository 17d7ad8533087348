# SDDC's order.
phases = [
    ['BTR70', '2S1', 'BRDM2', 'BMP2'],
    ['ZIL131'],
    ['T62'],
    ['D7'],
    ['BTR60'],
    ['T72'],
    ['ZSU234'],
]
