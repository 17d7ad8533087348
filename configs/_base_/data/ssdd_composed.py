# The root holds ssdd/, and composed/ from tools/compose_scenes.py.
data_root = 'data'
sources = dict(
    ssdd=dict(type='SSDD', folder='ssdd', classes=['ship']),
    composed=dict(type='VOC', folder='composed', classes=['BMP2', 'BTR70']),
)
