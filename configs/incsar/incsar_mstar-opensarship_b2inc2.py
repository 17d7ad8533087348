_base_ = [
    '../_base_/recipes/incsar.py',
    '../_base_/data/joined.py',
    '../_base_/protocols/mstar_b2inc2.py',
]

phases = _base_.phases + [['Bulk Carrier', 'Container'], ['Tanker']]
