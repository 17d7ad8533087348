import pytest

from sar_mm.datasets.layouts import VOC, boxes, recognise
from sar_mm.datasets.layouts.text import MAX_ANNOTATION_BYTES
from sar_mm.datasets.samples import Box

SHIP = ('船只', 1, 2, 30.5, 40)


def ids(data, split, **options):
    return [sample.id for sample in VOC(**options).read(data.root, split).samples]


def test_boxes_are_taken_as_written(data):
    data.voc({'b': [], 'a': [SHIP]})
    difficult = data.xml(('tank', 5, 6, 7, 8)).replace(
        '<bndbox>', '<difficult>1</difficult><bndbox>'
    )
    data.write('Annotations/c.XML', difficult)
    data.images('JPEGImages/c.PNG')
    listing = VOC().read(data.root, 'all')
    assert [(s.id, s.path.name, s.boxes) for s in listing.samples] == [
        ('a', 'a.jpg', (Box(*SHIP),)),
        ('b', 'b.jpg', ()),
        ('c', 'c.PNG', (Box('tank', 5, 6, 7, 8, ignored=True),)),
    ]
    assert not listing.problems
    data.strays()
    assert VOC().read(data.root, 'all') == listing


def test_a_box_rotated_in_cvat_is_enclosed(data):
    data.voc({'a': []})
    attributes = (
        '<attributes><attribute><name>length</name><value>45</value></attribute>'
        '<attribute><name>rotation</name><value>90.0</value></attribute></attributes></object>'
    )
    rotated = data.xml(('ship', 20, 20, 40, 24)).replace('</object>', attributes)
    data.write('Annotations/a.xml', rotated)
    (box,) = VOC().read(data.root, 'all').samples[0].boxes
    assert box[1:5] == pytest.approx((28, 12, 32, 32))


@pytest.mark.parametrize(
    ('lists', 'train', 'test'),
    [
        (dict(), 'abc', ''),
        (dict(train='a', val='b', trainval='ab', test='c'), 'ab', 'c'),
        (dict(train='a', val='b', test='c'), 'a', 'c'),
        (dict(train='a', val='bc', test=''), 'a', 'bc'),
        (dict(train='a', val='bc', trainval='abc'), 'abc', ''),
        (dict(test='b'), 'ac', 'b'),
    ],
)
def test_lists_choose_the_splits(data, lists, train, test):
    data.voc(dict.fromkeys('abc', (SHIP,)), **lists)
    assert [ids(data, split) for split in ('train', 'test', 'all')] == [[*train], [*test], [*'abc']]
    assert VOC().has_splits(data.root) == bool(lists)


@pytest.mark.parametrize(
    'content',
    [
        '\ufeff001\r\n\r\n 船 2 \r\n'.encode(),
        '001\r\n船 2\r\n'.encode('utf-16'),
        '"001.jpg"\rC:\\data\\JPEGImages\\船 2.JPG'.encode(),
        '1\n船 2\n1\n'.encode(),
        'id;remark\n001;checked\n船 2.jpg,\n'.encode(),
    ],
)
def test_lists_as_windows_and_spreadsheets_save_them(data, content):
    data.voc(dict.fromkeys(['001', '船 2', '003'], (SHIP,)), test=['003'])
    data.write('ImageSets/Main/train.txt', content)
    assert ids(data, 'train') == ['001', '船 2']


@pytest.mark.parametrize(
    ('declared', 'encoding'),
    [
        (None, 'utf-8-sig'),
        ('UTF-16', 'utf-16'),
        ('GBK', 'gbk'),
        ('gb2312', 'gbk'),
        ('GBK', 'utf-8-sig'),
    ],
)
def test_encodings_give_the_same_boxes(data, declared, encoding):
    data.voc({'a': []})
    declaration = f'<?xml version="1.0" encoding="{declared}"?>\n' if declared else ''
    text = (declaration + data.xml(SHIP)).replace('\n', '\r\n')
    data.write('Annotations/a.xml', text.encode(encoding))
    assert VOC().read(data.root, 'all').samples[0].boxes == (Box(*SHIP),)


@pytest.mark.parametrize(
    ('content', 'cause'),
    [
        ('<annotation>船只</annotation>'.encode('gbk'), 'not UTF-8'),
        ('<?xml version="1.0" encoding="rot13"?><annotation/>', 'unknown encoding'),
        ('<annotation><object>', 'malformed'),
        ('', 'malformed'),
        ('<ShipList/>', 'starts with <annotation>'),
        ('<annotation><object><name>ship</name></object></annotation>', 'no <bndbox>'),
        ('<!DOCTYPE a [<!ENTITY b "c">]><annotation>&b;</annotation>', 'entities'),
    ],
)
def test_a_broken_file_is_named_and_the_others_are_read(data, content, cause):
    data.voc({'a': [SHIP], 'b': [SHIP]})
    path = data.write('Annotations/a.xml', content)
    listing = VOC().read(data.root, 'all')
    (problem,) = listing.problems
    assert (problem.path, problem.fatal, problem.names) == (path, True, None)
    assert cause in problem.message
    assert [sample.id for sample in listing.samples] == ['b']


def test_limits(data, monkeypatch):
    monkeypatch.setattr(boxes, 'MAX_BOXES', 2)
    data.voc({'a': [SHIP] * 3, 'b': []})
    with (data.root / 'Annotations/b.xml').open('wb') as stream:
        stream.truncate(MAX_ANNOTATION_BYTES + 1)
    problems = VOC().read(data.root, 'all').problems
    assert ['past the limit' in problem.message for problem in problems] == [True, True]


@pytest.mark.parametrize(
    ('corners', 'kept', 'fatal'),
    [
        ((0, 0, 65, 49), (0, 0, 65, 49), None),
        (('1,5', ' 2 ', '3e1', '40.0'), (1.5, 2, 30, 40), None),
        ((-4, 10, 20, 52), (0, 10, 20, 48), False),
        ((5, 5, 5, 9), None, False),
        ((30, 5, 10, 9), None, True),
        (('nan', 5, 10, 9), None, True),
        (('', 5, 10, 9), None, True),
        (('1,234', 5, 10, 9), None, True),
        ((60, 5, 100, 9), None, True),
        ((64, 5, 65, 9), None, True),
    ],
)
@pytest.mark.parametrize('size', [(64, 48), (0, 0)])
def test_bad_boxes(data, size, corners, kept, fatal):
    data.voc({'a': []})
    path = data.write('Annotations/a.xml', data.xml(('ship', *corners), size=size))
    listing = VOC().read(data.root, 'all')
    assert listing.samples[0].boxes == ((Box('ship', *kept),) if kept else ())
    expected = [] if fatal is None else [(path, fatal, ('ship',))]
    assert [(p.path, p.fatal, p.names) for p in listing.problems] == expected


@pytest.mark.parametrize('under', ['', 'day/'])
@pytest.mark.parametrize(
    ('folders', 'train', 'test', 'notes'),
    [
        (['train', 'test'], ['train'], ['test'], []),
        (['Train', 'valid', 'extra'], ['Train'], ['valid'], ['split']),
        (['harbour', 'test'], ['harbour'], ['test'], []),
        (['ship', 'train'], ['ship', 'train'], [], []),
    ],
)
def test_folders_inside_annotations_choose_the_splits(data, under, folders, train, test, notes):
    data.voc({f'{under}{folder}/1': [SHIP] for folder in folders})
    assert VOC().has_splits(data.root) == bool(test)
    assert ids(data, 'train') == [f'{under}{folder}/1' for folder in train]
    assert ids(data, 'test') == [f'{under}{folder}/1' for folder in test]
    assert [problem.kind for problem in VOC().read(data.root, 'train').problems] == notes


@pytest.mark.parametrize('line', ['{0}', './JPEGImages/{0}.jpg ./Annotations/{0}.xml'])
def test_lists_may_lie_beside_the_annotations(data, line):
    data.voc(dict.fromkeys('ab', (SHIP,)))
    data.write('train.txt', line.format('a'))
    data.write('val.txt', line.format('b'))
    assert (ids(data, 'train'), ids(data, 'test')) == (['a'], ['b'])


def test_missing_halves_of_pairs(data):
    data.voc(dict.fromkeys('abcde', (SHIP,)), train='abcd')
    for name in ('JPEGImages/a.jpg', 'Annotations/b.xml', 'JPEGImages/c.jpg', 'Annotations/c.xml'):
        (data.root / name).unlink()
    listing = VOC(names={'船只': 'ship'}).read(data.root, 'train')
    assert {p.kind: (p.path.name, p.fatal, p.names) for p in listing.problems} == {
        'missing-image': ('a.jpg', True, ('ship',)),
        'missing-annotation': ('b.jpg', True, None),
        'withdrawn': ('train.txt', False, None),
        'split': ('e.jpg', False, None),
    }
    assert [[s.id for s in found] for found in (listing.samples, listing.missing)] == [['d'], ['a']]


def test_two_images_of_one_stem_need_the_file_name(data):
    data.voc({'a': [SHIP]})
    data.images('JPEGImages/a.png')
    assert 'a.jpg or a.png' in VOC().read(data.root, 'all').problems[0].message
    data.write('Annotations/a.xml', '<annotation><filename>a.png</filename></annotation>')
    assert VOC().read(data.root, 'all').samples[0].path.name == 'a.png'


@pytest.mark.parametrize(
    ('xml', 'images', 'train'),
    [
        ('', '', 'a'),
        ('annotations/', 'images/', 'a'),
        ('VOCdevkit/VOC2007/Annotations/', 'VOCdevkit/VOC2007/JPEGImages/', 'a'),
        ('train/', 'train/', 'train/a'),
    ],
)
def test_other_arrangements(data, xml, images, train):
    data.write(f'{xml}a.xml', data.xml(SHIP))
    data.images(f'{images}a.tif')
    data.write(f'{images}a.tif.aux.xml', '<PAMDataset/>')
    assert recognise(data.root) == dict(type='VOC')
    assert ids(data, 'train') == [train]
    assert not VOC().read(data.root, 'train').problems


def test_split_folders_at_any_depth(data):
    data.voc({'day/train/1': [SHIP], 'day/test/1': [SHIP]})
    assert (ids(data, 'train'), ids(data, 'test')) == (['day/train/1'], ['day/test/1'])
