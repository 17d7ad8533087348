# Sets side by side under one root. A phase opens only the sets that hold its classes.
data_root = 'data'
sources = dict(
    vehicles=dict(
        type='MSTAR',
        folder='mstar',
        classes=['2S1', 'BMP2', 'BRDM2', 'BTR60', 'BTR70', 'D7', 'T62', 'T72', 'ZIL131', 'ZSU234'],
    ),
    aircraft=dict(
        type='BoxChips',
        folder='sar-aircraft',
        classes=['other', 'A220', 'Boeing787', 'Boeing737', 'A320/321', 'ARJ21', 'A330'],
        source=dict(type='SARAircraft'),
        min_size=128,
        max_train=2000,
        max_test=200,
    ),
    # 300 VV chips of a class, as in IncSAR. At 8 bits they share a scale with the other sets.
    ships=dict(
        type='OpenSARShip',
        folder='opensarship',
        classes=['Bulk Carrier', 'Container', 'Tanker'],
        patches='Patch_Uint8',
        max_train=240,
        max_test=60,
    ),
)
