"""Each format, read from a file as its tool writes it."""

import math

import numpy as np
import pytest

from sar_mm.datasets.inspection import inspect_data
from sar_mm.datasets.layouts import DOTA, VOC, recognise
from sar_mm.datasets.samples import Box
from sar_mm.errors import DataError

# A box of 20 x 10 px about (30, 20), turned clockwise by the angle whose sine is 0.6.
CORNERS = [(25, 10), (41, 22), (35, 30), (19, 18)]
RADIANS, DEGREES = math.asin(0.6), math.degrees(math.asin(0.6))
FLAT = ' '.join(f'{x} {y}' for x, y in CORNERS)
SHARES = ' '.join(f'{x / 64} {y / 48}' for x, y in CORNERS)


def voc(shape):
    return f'<annotation><object><name>ship</name>{shape}</object></annotation>'


def cvat(*images):
    return f'<annotations><version>1.1</version><meta><task/></meta>{"".join(images)}</annotations>'


def cvat_image(shapes, name='a.png', subset=''):
    return f'<image id="0" name="{name}" subset="{subset}" width="64" height="48">{shapes}</image>'


def labelme(form, points, label='ship', **fields):
    return dict(label=label, shape_type=form, points=points, **fields)


def boxes(data, split='train'):
    report = inspect_data(data.root)
    assert not report.fatal(), report
    return [box for sample in report.listings[split].samples for box in sample.boxes]


SSDD_CORNERS = ''.join(f'<x{n}>{x}</x{n}><y{n}>{y}</y{n}>' for n, (x, y) in enumerate(CORNERS, 1))
ROTATED = {
    'roLabelImg': (
        'VOC',
        'a.xml',
        voc(
            f'<robndbox><cx>30</cx><cy>20</cy><w>20</w><h>10</h><angle>{RADIANS}</angle></robndbox>'
        ),
    ),
    'SSDD': ('VOC', 'Annotations/a.xml', voc(f'<rotated_bndbox>{SSDD_CORNERS}</rotated_bndbox>')),
    'DOTA': ('DOTA', 'labelTxt/a.txt', f'imagesource:GF-3\r\ngsd:null\r\n{FLAT} ship 0\r\n'),
    'DOTA in a Z': ('DOTA', 'annfiles/a.txt', '25 10 41 22 19 18 35 30 ship'),
    'YOLO': ('YOLO', 'labels/a.txt', f'0 {SHARES}'),
    'YOLO with a score': ('YOLO', 'labels/a.txt', f'0 {SHARES} 0.9'),
    'CVAT': (
        'CVAT',
        'annotations.xml',
        cvat(
            cvat_image(
                f'<box label="ship" xtl="20" ytl="15" xbr="40" ybr="25" rotation="{DEGREES}"/>'
            )
        ),
    ),
    'X-AnyLabeling': ('LabelMe', 'a.json', dict(shapes=[labelme('rotation', CORNERS)])),
    'LabelMe polygon': ('LabelMe', 'json/a.json', dict(shapes=[labelme('polygon', CORNERS)])),
    'COCO polygon': (
        'COCO',
        'result.json',
        dict(
            images=[dict(id=1, file_name='a.png')],
            categories=[dict(id=1, name='ship')],
            annotations=[
                dict(
                    image_id=1,
                    category_id=1,
                    bbox=[19, 10, 22, 20],
                    segmentation=[np.ravel(CORNERS).tolist()],
                )
            ],
        ),
    ),
}


@pytest.mark.parametrize('tool', ROTATED)
def test_every_format_gives_the_same_rotated_box(data, tool):
    layout, name, content = ROTATED[tool]
    data.images('images/a.png')
    data.write('classes.txt', 'ship')
    data.write(name, content) if isinstance(content, str) else data.json(name, **content)
    data.strays()
    assert recognise(data.root) == dict(type=layout)
    (box,) = boxes(data)
    assert (box.name, box.ignored) == ('ship', False)
    assert box[1:5] == pytest.approx((19, 10, 41, 30))
    assert np.allclose(box.corners, CORNERS)


def test_an_object_with_both_kinds_of_box_is_upright_unless_asked(data):
    upright = '<bndbox><xmin>20</xmin><ymin>11</ymin><xmax>40</xmax><ymax>29</ymax></bndbox>'
    data.images('a.png')
    data.write('a.xml', voc(f'{upright}<rotated_bndbox>{SSDD_CORNERS}</rotated_bndbox>'))
    assert boxes(data) == [Box('ship', 20, 11, 40, 29)]
    assert VOC(rotated=True).read(data.root, 'all').samples[0].boxes[0].corners == tuple(CORNERS)


def test_dota_difficulty_names_and_edges(data):
    data.images('images/a.png')
    lines = [f'{FLAT} oil tank 0', f'{FLAT} oil tank 2', '-3 5 9 1 12 9 0 13 737']
    data.write('labelTxt/a.txt', '\n'.join(lines))
    assert [box[:6] for box in boxes(data)] == [
        ('oil tank', 19, 10, 41, 30, False),
        ('oil tank', 19, 10, 41, 30, True),
        ('737', 0, 1, 12, 13, False),
    ]
    assert boxes(data)[2].corners[0] == (-3, 5)
    assert not inspect_data(data.root).problems


@pytest.mark.parametrize('line', [FLAT, f'{FLAT} ship 0.93', '1 2 3 4 ship 0'])
def test_a_bad_dota_line_is_named(data, line):
    data.images('images/a.png')
    data.write('labelTxt/a.txt', f'{FLAT} ship 0\n{line}')
    (problem,) = inspect_data(data.root).fatal()
    assert (problem.path.name, 'line 2' in problem.message) == ('a.txt', True)


def test_two_versions_of_dota_labels_need_a_choice(data):
    data.images('images/a.png')
    for version, name in (('1.0', 'ship'), ('1.5', 'boat')):
        data.write(f'labelTxt-v{version}/a.txt', f'{FLAT} {name} 0')
    assert 'other labels' in inspect_data(data.root).fatal()[0].message
    assert DOTA(annotations='labelTxt-v1.5').read(data.root, 'all').samples[0].names == ['boat']


def test_labelme_shapes(data):
    data.images('a.png', 'skipped.png')
    shapes = [
        labelme('rectangle', [[30, 40], [1, 2]]),
        labelme('rectangle', [[1, 2], [30, 2], [30, 40], [1, 40]], difficult=True),
        labelme('circle', [[20, 20], [23, 24]]),
        labelme('polygon', [[1, 1], [5, 1], [3, 4]], group_id=0),
        labelme(None, [[10, 10], [15, 10], [13, 14]], group_id=0),
        labelme('polygon', [[1, 1], [5, 1], [3, 4]], '__ignore__'),
        labelme('point', [[7, 7]], 'bow'),
    ]
    data.json('a.json', shapes=shapes, imagePath='..\\old\\a.png', imageWidth=64, imageHeight=48)
    assert boxes(data) == [
        Box('ship', 1, 2, 30, 40),
        Box('ship', 1, 2, 30, 40, ignored=True),
        Box('ship', 15, 15, 25, 25),
        Box('ship', 1, 1, 15, 14),
        Box('?', 1, 1, 5, 4, ignored=True),
    ]
    notes = inspect_data(data.root).problems
    assert [(p.path.name, p.kind) for p in notes] == [
        ('a.json', 'box'),
        ('skipped.png', 'missing-annotation'),
    ]


def test_cvat_shapes_and_subsets(data):
    data.images('images/Train/a.png', 'images/Test/a.png', 'images/Train/empty.png')
    shapes = (
        '<tag label="night"/><polygon label="ship" points="1.0,1.0;5.0,1.0;3.0,4.0"/>'
        '<mask label="ship" rle="0, 6" left="4" top="5" width="3" height="2"/>'
        '<ellipse label="ship" cx="20" cy="20" rx="8" ry="3" rotation="90.00"/>'
    )
    box = '<box label="ship" xtl="1" ytl="2" xbr="30" ybr="40" occluded="1"/>'
    train = cvat_image(shapes, subset='Train'), cvat_image('', 'empty.png', 'Train')
    data.write('annotations.xml', cvat(*train, cvat_image(box, subset='Test')))
    assert np.allclose(
        [b[1:5] for b in boxes(data)], [(1, 1, 5, 4), (4, 5, 7, 7), (17, 12, 23, 28)]
    )
    listings = inspect_data(data.root / 'annotations.xml').listings
    assert [[s.id for s in listing.samples] for listing in listings.values()] == [
        ['images/Train/a.png', 'images/Train/empty.png'],
        ['images/Test/a.png'],
    ]
    data.write('annotations.xml', cvat('<track id="0" label="ship"/>'))
    assert 'CVAT for images' in inspect_data(data.root).fatal()[0].message


@pytest.mark.parametrize(
    ('name', 'train', 'val'),
    [
        ('meta/{}.txt', '0.png 0\n1 b.png 2\n', '0.png 2'),
        ('{}_list.txt', '\ufefftrain\\0.png\t0\r\n/mnt/set/train/1 b.png\t2\r\n', 'val/0.png\t2'),
        ('{}.txt', '0.png oil tanker\n1 b.png tug', '0.png tug'),
        (
            '{}.csv',
            'Chips\n\nno;Class;File name\n1;oil tanker;0.png\n2;"tug";1 b.png\n;;',
            'id,label\n0,2',
        ),
    ],
)
def test_chips_in_lists(data, name, train, val):
    data.images('train/0.png', 'train/1 b.png', 'val/0.png')
    data.write(name.format('train'), train)
    data.write(name.format('val'), val)
    data.write('meta/classes.txt', 'oil tanker\ncargo\ntug\n')
    report = inspect_data(data.root)
    assert (report.layout, report.problems) == (dict(type='ChipLists'), [])
    assert [[(s.id, s.label) for s in side.samples] for side in report.listings.values()] == [
        [('train/0.png', 'oil tanker'), ('train/1 b.png', 'tug')],
        [('val/0.png', 'tug')],
    ]


@pytest.mark.parametrize('labels', [('', ''), (' 1', ' 0')])
def test_lists_split_class_folders(data, labels):
    data.images(*(f'{name}/{number}.png' for name in 'ab' for number in (1, 2)))
    data.write('train.txt', 'a/1.png{}\nb/1.png{}'.format(*labels))
    data.write('test.txt', 'a/2.png{}\nb/2.png{}'.format(*labels))
    assert inspect_data(data.root).counts == dict(train=dict(a=1, b=1), test=dict(a=1, b=1))


@pytest.mark.parametrize(
    ('files', 'cause'),
    [
        ({'train.txt': '0.png 0\n1.png 1'}, 'only numbers'),
        ({'train.txt': '0.png 1\n1.png 2', 'classes.txt': 'a\nb'}, 'only classes 0 to 1'),
        ({'train.txt': '0.png a\n1.png 1,2,30,40,0'}, 'line 2'),
        ({'train.txt': '0.png a\n0.png b'}, 'two entries'),
        ({'train.txt': '0.png a\n7.png a'}, 'image is missing'),
        ({'train.txt': '0.png a', 'test.txt': ''}, 'test.txt'),
    ],
)
def test_faulty_lists_of_chips(data, files, cause):
    data.images('0.png', '1.png')
    for name, content in files.items():
        data.write(name, content)
    try:
        message = str(inspect_data(data.root).fatal()[0])
    except DataError as error:
        message = str(error)
    assert cause in message


def test_real_rotated_sets(real_data):
    rsar = DOTA().read(real_data / 'rsar', 'all')
    assert recognise(real_data / 'rsar') == dict(type='DOTA')
    assert (len(rsar.samples), sum(s.names.count('ship') for s in rsar.samples)) == (99, 136)
    layout = VOC(images=real_data / 'ssdd/JPEGImages', test_list='test_inshore')
    inshore = layout.read(real_data / 'ssdd-official/RBox', 'test')
    assert (len(inshore.samples), inshore.problems) == (46, [])
    assert all(box.corners for sample in inshore.samples + rsar.samples for box in sample.boxes)
