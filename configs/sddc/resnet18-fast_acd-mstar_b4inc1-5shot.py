_base_ = [
    '../_base_/recipes/resnet18_sddc_fast_aircraft.py',
    '../_base_/data/acd_mstar.py',
    '../_base_/protocols/acd-mstar_b4inc1.py',
]
