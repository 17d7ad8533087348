_base_ = ['./joined.py']

# FUSAR-Ship's five largest classes, in a folder for each class. The set has no split.
sources = dict(
    aircraft=None,
    ships=dict(
        _delete_=True,
        type='ClassFolders',
        folder='fusar',
        classes=['CargoShip', 'Fishing', 'BulkCarrier', 'Tanker', 'ContainerShip'],
        test_share=0.2,
    ),
)
