# Written by tools/compose_scenes.py.
data_root = 'data/composed'
sources = dict(composed=dict(type='VOC'))
