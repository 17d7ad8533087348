import os
import random
import re

import pytest

from sar_mm.datasets.inspection import inspect_data
from sar_mm.datasets.layouts import VOC, base, build_layout
from sar_mm.datasets.layouts.decisions import describe_image, file_header
from sar_mm.errors import ConfigError, DataError

ROUNDS = int(os.environ.get('SAR_MM_FUZZ_ROUNDS', 60))


def scenes(*names):
    return {f'{index:03}': [(name, 1, 2, 30, 40)] for index, name in enumerate(names)}


def test_a_held_out_share_is_a_partition_that_no_other_file_moves(data):
    data.voc(scenes(*['ship'] * 200), decodable=False)

    def split(**options):
        layout = VOC(test_share=0.25, **options)
        return [{s.id for s in layout.read(data.root, side).samples} for side in ('train', 'test')]

    train, test = split()
    assert not train & test
    assert len(train | test) == 200
    assert 35 < len(test) < 65
    assert split(split_seed=1)[1] != test
    for stem in train:
        (data.root / f'Annotations/{stem}.xml').unlink()
    assert split() == [set(), test]


def test_a_share_never_replaces_a_test_split(data):
    data.voc(scenes('a', 'b'), train=['000'], test=['001'])
    assert [s.id for s in VOC(test_share=0.99).read(data.root, 'test').samples] == ['001']


def test_spellings_and_new_names_join_classes(data):
    data.voc(scenes('Oil-Tank', 'oil tank', 'BOAT', 'Ship'))
    samples = VOC(names={'boat': 'ship'}).read(data.root, 'all').samples
    assert [sample.names[0] for sample in samples] == ['Oil-Tank', 'Oil-Tank', 'ship', 'ship']


def test_too_many_classes_are_refused(data, monkeypatch):
    monkeypatch.setattr(base, 'MAX_CLASSES', 2)
    data.voc(scenes('a', 'b', 'c'))
    with pytest.raises(DataError, match='limit of 2 classes'):
        VOC().read(data.root, 'all')


@pytest.mark.parametrize(
    'options',
    [dict(test_share=20), dict(names={'a': ''}), dict(tset_share=0.2), dict(type='os.system')],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ConfigError):
        build_layout({'type': 'VOC', **options})


@pytest.mark.parametrize('name', ['MSAR', 'SARAircraft', 'SSDD', 'MSTAR', 'SARACD', 'OpenSARShip'])
def test_a_missing_public_set_says_where_to_get_it(tmp_path, name):
    with pytest.raises(DataError, match=r'absent does not exist\..*https://.* holds '):
        build_layout(dict(type=name)).read(tmp_path / 'absent', 'train')


def write_voc(data):
    data.voc(scenes('ship', 'tank'), train=['000'], test=['001'])


def write_coco(data):
    data.images('images/a.jpg')
    data.coco('a.json', {'a.jpg': [('ship', 1, 2, 30, 40)]}, dict(ship=1))


def write_yolo(data):
    data.images('images/a.jpg')
    data.write('labels/a.txt', '0 0.5 0.5 0.25 0.25\n1 0.1 0.1 0.3 0.1 0.2 0.4\n')
    data.write('train.txt', './images/a.jpg\n')
    data.write('data.yaml', 'train: train.txt\nval: [x]\nnames:\n  0: ship\n  1: tank\n')


def write_darknet(data):
    write_yolo(data)
    (data.root / 'data.yaml').unlink()
    data.write('classes.txt', 'ship\ntank\n')


def write_dota(data):
    data.images('images/a.jpg')
    data.write('labelTxt/a.txt', 'gsd:1\n5 5 20 9 18 16 3 12 ship 0\n1 1 9 1 9 9 1 9 ship 1\n')


def write_rotated_voc(data):
    data.images('a.jpg')
    box = '<robndbox><cx>30</cx><cy>20</cy><w>20</w><h>8</h><angle>0.5</angle></robndbox>'
    data.write('a.xml', f'<annotation><object><name>ship</name>{box}</object></annotation>')


def write_labelme(data):
    data.images('a.jpg')
    forms = dict(circle=[[9, 9], [12, 9]], rotation=[[5, 5], [20, 9], [18, 16], [3, 12]])
    shapes = [dict(label='ship', shape_type=form, points=points) for form, points in forms.items()]
    pieces = [dict(label='tank', group_id=1, points=[[1, 1], [9, 1], [9, 9]])] * 2
    data.json('a.json', shapes=shapes + pieces, imageWidth=64, imageHeight=48)


def write_cvat(data):
    data.images('images/a.jpg')
    shapes = (
        '<box label="a" xtl="9" ytl="9" xbr="30" ybr="20" rotation="9"/>'
        '<polygon label="a" points="1,1;9,1;9,9"/>'
        '<ellipse label="a" cx="20" cy="20" rx="9" ry="4" rotation="9"/>'
    )
    data.write('a.xml', f'<annotations><image name="a.jpg">{shapes}</image></annotations>')


def write_geojson(data):
    data.geotiff('a.tif')
    feature = data.feature([(5, 5), (20, 9), (18, 16), (3, 12)], wgs84=False, label='ship')
    data.geojson('a.geojson', feature, crs=dict(properties=dict(name='EPSG:32631')))


def write_chip_lists(data):
    data.images('train/a.jpg', 'train/b.jpg', 'val/c.jpg')
    data.write('meta/train.txt', 'a.jpg 0\nb.jpg 1\n')
    data.write('meta/val.csv', 'file,label\n"c.jpg",ship\n')
    data.write('meta/classes.txt', 'ship\ntank\n')


def write_decisions(data):
    data.images('a.jpg')
    image = describe_image(data.root / 'a.jpg', data.root / 'review.html')
    corners = [[5, 5], [20, 9], [18, 16], [3, 12]]
    targets = [
        dict(decision='accepted', label='ship', corners=corners),
        dict(decision='undecided', box=[1, 2, 3, 4]),
    ]
    image.update(file='a.jpg', targets=targets, unseen=[[5, 6, 7, 8]])
    data.json('a.decisions.json', **file_header('detection'), page='file:///a', images=[image])


def write_opensarship(data):
    data.images('S1A/Patch/Cargo_x1_y2.png')
    ship = '<Center_x>1</Center_x><Center_y>2</Center_y><MMSI>5</MMSI>'
    data.write('S1A/Ship.xml', f'<ShipList><ship>{ship}</ship></ShipList>')


@pytest.mark.parametrize(
    ('write', 'name'),
    [
        (write_voc, 'Annotations/000.xml'),
        (write_voc, 'ImageSets/Main/train.txt'),
        (write_coco, 'a.json'),
        (write_yolo, 'labels/a.txt'),
        (write_yolo, 'train.txt'),
        (write_yolo, 'data.yaml'),
        (write_darknet, 'classes.txt'),
        (write_dota, 'labelTxt/a.txt'),
        (write_rotated_voc, 'a.xml'),
        (write_labelme, 'a.json'),
        (write_cvat, 'a.xml'),
        (write_geojson, 'a.geojson'),
        (write_chip_lists, 'meta/train.txt'),
        (write_chip_lists, 'meta/val.csv'),
        (write_decisions, 'a.decisions.json'),
        (write_opensarship, 'S1A/Ship.xml'),
    ],
)
def test_damaged_annotations_are_read_or_reported(data, write, name):
    write(data)
    given = data.root / name if write is write_decisions else data.root
    assert not inspect_data(given).fatal()
    content, draw, reported = (data.root / name).read_bytes(), random.Random(0), 0
    pieces = b'nan -1 1e308 1e999 null "" [[]] [] {} [ " < & * .. / : \xff \0'.split()
    pieces.append(b'9' * 22)
    for _ in range(ROUNDS):
        start = draw.randrange(len(content))
        piece = draw.choice([b'', b'\n', b'[' * 2000, *pieces])
        end = start + draw.choice([0, 1, 2, 8])
        if draw.random() < 0.5:
            # A whole value of another type leaves the file well formed.
            values = re.finditer(rb'"[^"]*"|[\d.]+|\[[^][]*]|{[^}{]*}', content)
            start, end = draw.choice([value.span() for value in values] or [(start, end)])
        data.write(name, content[:start] + piece + content[end:])
        try:
            report = inspect_data(given)
        except DataError:
            reported += 1
            continue
        reported += bool(report.problems)
        for box in (box for sample in report.listings['train'].samples for box in sample.boxes):
            assert -1 <= box.x1 < box.x2 <= 65
            assert -1 <= box.y1 < box.y2 <= 49
    assert reported
