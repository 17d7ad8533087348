import json

import pytest

from sar_mm.datasets.inspection import inspect_data
from sar_mm.datasets.layouts import recognise
from sar_mm.errors import DataError

CHIPS = [(name, f'{name}{number}.png') for name in ('tank', 'truck') for number in range(4)]
FOLDERS = dict(train=dict(tank=4, truck=4), test={})
SPLIT = dict(train=dict(tank=3, truck=3), test=dict(tank=1, truck=1))
REMARKS = 'tank0.png is blurred\ntank1.png too dark\ntruck2.png ask Anna'


def table(header, row):
    rows = (
        row.format(n=n, file=file, name=name, other='abc'[n % 3], part='train' if n % 4 else 'test')
        for n, (name, file) in enumerate(CHIPS)
    )
    return '\n'.join([header, *rows])


def in_folders(data):
    data.images(*(f'{name}/{file}' for name, file in CHIPS))


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('notes.txt', REMARKS),
        ('notes.txt', 'Collected in May.\nBad: tank0.png, tank1.png and truck2.png'),
        ('metadata.csv', table('filename,azimuth', '{name}/{file},{n}.5')),
        ('angles.csv', table('filename,azimuth,depression', '{file},{n},17')),
        ('chips.csv', table('file,type', '{file},GRD')),
        ('chips.csv', table('file,class,lat,lon', '{file},{name},1,2') + '\ndeleted.png,tank,1,2'),
        ('metadata.csv', table('file,category', '{file},vehicle')),
        ('metadata.json', json.dumps({file: dict(azimuth=3) for _, file in CHIPS})),
        ('angles.csv', table('file;class;angle', '{file};{name};17°').encode('cp1252')),
        ('files.txt', table('', '{name}/{file}')),
        ('classes.csv', 'id,class\n0,tank\n1,truck'),
        ('data.yaml', 'names: [tank, truck]'),
        ('sample_submission.csv', table('id,label', '{file},tank')),
        ('summary.xlsx', b'PK'),
        ('log.csv', ''),
        ('aoi.geojson', '{"type": "FeatureCollection", "features": []}'),
        ('tank/tank0.json', '{"class": "tank", "azimuth": 3}'),
        ('tank/tank0.txt', 'azimuth 12.5\ndepression 17'),
    ],
)
def test_notes_and_metadata_leave_class_folders_as_they_are(data, name, content):
    in_folders(data)
    data.write(name, content)
    report = inspect_data(data.root)
    assert (report.layout['type'], report.counts, report.problems) == ('ClassFolders', FOLDERS, [])


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('metadata.csv', table('file,label', '{file},{other}')),
        ('chips.csv', table('file,label', '{file},heavy {name}')),
        ('metadata.csv', table('file,class,xmin,ymin,xmax,ymax', '{file},{name},1,2,9,9')),
        ('notes.txt', table('', '{file},1,2,9,9,ship')),
        ('ships.csv', table('ImageId,EncodedPixels', '{file},1 2')),
        ('metadata.json', json.dumps({file: dict(bbox=[1, 2, 9, 9]) for _, file in CHIPS})),
        ('holdout.txt', 'tank0.png\ntank1.png\ntruck0.png'),
        ('tank/tank0.json', '{"class": "ship"}'),
        ('tank/tank0.txt', 'ship 1 2 9 9'),
    ],
)
def test_files_that_say_more_than_the_folders_need_a_choice(data, name, content):
    in_folders(data)
    path = data.write(name, content)
    with pytest.raises(DataError, match=rf'{path.name} may hold labels.*--layout'):
        recognise(data.root)


@pytest.mark.parametrize(('name', 'layout'), [('labels.csv', None), ('chips.csv', 'ChipLists')])
def test_a_table_of_labels_overrides_folders(data, name, layout):
    in_folders(data)
    data.write(name, table('file,label', '{file},{other}'))
    data.write('metadata.csv', table('file,type', '{file},GRD'))
    assert inspect_data(data.root, layout).counts['train'] == dict(a=3, b=3, c=2)


@pytest.mark.parametrize(
    ('image', 'header', 'row'),
    [
        ('images/{file}', 'file,label,split', '{file},{name},{part}'),
        ('{name}/{file}', 'split;file', '{part};{file}'),
        ('{name}/{file}', 'file,type,subset', '{file},GRD,{part}'),
        ('{part}/{name}/{file}', 'file,type,split', '{file},GRD,{part}'),
    ],
)
def test_a_column_gives_the_split(data, image, header, row):
    data.images(*table('', image).split())
    path = data.write('metadata.csv', table(header, row))
    assert inspect_data(data.root).counts == inspect_data(path).counts == SPLIT


def test_remarks_are_never_classes(data):
    data.images(*(f'barge/{file}' for _, file in CHIPS))
    data.write('barge/notes.txt', REMARKS)
    data.write('barge/metadata.csv', table('file,azimuth', '{file},{n}'))
    assert inspect_data(data.root / 'barge').counts['train'] == dict(barge=8)
    data.write('barge/to check.txt', REMARKS)
    with pytest.raises(DataError, match='may hold labels'):
        recognise(data.root / 'barge')


def test_one_folder_of_a_labelled_set_is_not_one_class(data):
    data.images(*(f'chips/val/{file}' for _, file in CHIPS), 'coco/images/default/1.png')
    data.write('chips/meta/val.txt', table('', '{file} {name}'))
    data.coco('coco/annotations/instances_default.json', {'1.png': []}, dict(ship=1))
    for folder in ('chips/val', 'coco/images', 'coco/images/default'):
        with pytest.raises(DataError, match='the folder that holds both'):
            recognise(data.root / folder)


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('1.json', json.dumps(dict(flags=dict(tank=True), shapes=[], imagePath='1.png'))),
        ('a.xml', '<annotations><image name="1.png"><tag label="tank"/></image></annotations>'),
    ],
)
def test_tagged_chips_are_not_empty_scenes(data, name, content):
    data.images('1.png')
    data.write(name, content)
    try:
        message = inspect_data(data.root).fatal()[0].message
    except DataError as error:
        message = str(error)
    assert 'whole images are tagged' in message
