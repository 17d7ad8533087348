phases = [
    ['BTR60', 'T72', '2S1', 'T62', 'ZIL131', 'ZSU234', 'BRDM2', 'D7', 'BMP2', 'BTR70'],
    ['CargoShip'],
    ['Fishing'],
    ['BulkCarrier'],
    ['Tanker'],
    ['ContainerShip'],
]
