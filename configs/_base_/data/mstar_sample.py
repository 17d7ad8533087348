_base_ = ['./joined.py']

# SAMPLE's measured chips of the five vehicles that MSTAR's ten lack, in a folder for each class.
sources = dict(
    aircraft=None,
    ships=None,
    sample=dict(
        type='ClassFolders',
        folder='sample',
        classes=['m1', 'm2', 'm35', 'm548', 'm60'],
        test_share=0.2,
    ),
)
