import pytest

from sar_mm.datasets.layouts import YOLO, recognise
from sar_mm.datasets.samples import Box
from sar_mm.errors import DataError

LINE, CORNERS = '1 0.5 0.25 0.25 0.5\n', (24, 0, 40, 24)


@pytest.mark.parametrize(
    ('pattern', 'files'),
    [
        ('{kind}/{part}/1', {'data.yaml': 'names: [ship, no]'}),
        ('{kind}/{part}/1', {'classes.txt': '\ufeffship\r\nno\r\n\r\n'}),
        (
            '{part}/{kind}/1',
            {'data.yaml': 'train: ../train/images\nval: ../val/images\nnames: {1: no, 0: ship}'},
        ),
        ('{part}/1', {'obj.names': 'ship\nno'}),
        (
            '{kind}/{part}-1',
            {
                'labels/classes.txt': 'ship\nno',
                'train.txt': 'C:\\set\\images\\train-1.png\r\n',
                'val.txt': './images/val-1.png',
            },
        ),
        (
            '{kind}/{part}-1',
            {
                'classes.txt': 'ship\nno',
                'ImageSets/Main/train.txt': 'train-1',
                'ImageSets/Main/val.txt': 'val-1',
            },
        ),
        (
            '{kind}/{part}-day/1',
            {'set.yml': 'train: images/train-day\nval: [images/val-day]\nnames: [ship, no]'},
        ),
        (
            '{kind}/{part}-1/1',
            {'data.yaml': 'train: images/train-1\nvalidation: images/val-1\nnames: [ship, no]'},
        ),
    ],
)
def test_arrangements(data, pattern, files):
    for part in ('train', 'val'):
        data.images(pattern.format(kind='images', part=part) + '.png')
        data.write(pattern.format(kind='labels', part=part) + '.txt', LINE)
    for name, content in {**files, 'README.txt': 'Ships'}.items():
        data.write(name, content)
    data.images('plot.png')
    data.strays()
    assert recognise(data.root) == dict(type='YOLO')
    for split, part in (('train', 'train'), ('test', 'val')):
        listing = YOLO().read(data.root, split)
        assert [(s.id, s.boxes) for s in listing.samples] == [
            (pattern.format(kind='images', part=part), (Box('no', *CORNERS),))
        ]
        assert not listing.problems
    assert len(YOLO().read(data.root, 'all').samples) == 2


def read(data, labels, names='ship\ntank\n'):
    data.images('images/a.png')
    data.write('labels/a.txt', labels)
    data.write('classes.txt', names)
    return YOLO().read(data.root, 'train')


@pytest.mark.parametrize(
    'labels',
    [
        '\ufeff1\t0,5\t0,25\t0,25\t0,5\r\n\r\n',
        '1.0 .5 2.5e-1 0.25 0.5 0.93',
        '1 0.375 0.25 0.5 0 0.625 0.25 0.5 0.5',
        LINE * 2,
    ],
    ids=['spreadsheet', 'with a score', 'polygon', 'repeated'],
)
def test_other_spellings_of_a_box(data, labels):
    assert read(data, labels).samples[0].boxes == (Box('tank', *CORNERS),)


@pytest.mark.parametrize(
    ('shape', 'keypoints'), [('[1, 3]', '0.5 0.1 2'), ('[2, 3]', '0.5 0.1 2 0 0 0')]
)
def test_keypoints_are_no_polygon(data, shape, keypoints):
    data.write('data.yaml', f'kpt_shape: {shape}\nnames: [ship, tank]')
    listing = read(data, f'{LINE.strip()} {keypoints}')
    assert listing.samples[0].boxes == (Box('tank', *CORNERS),)


@pytest.mark.parametrize(
    ('labels', 'cause'),
    [
        (LINE + '2 0.5 0.5 0.1 0.1', 'line 2 has class 2'),
        ('1 0.5 0.5 0.1', 'line 1 is not five numbers'),
        ('ship 0.5 0.5 0.1 0.1', 'line 1 is not five numbers'),
        ('1 32 12 16 24', 'lies outside'),
    ],
)
def test_faults_are_fatal(data, labels, cause):
    (problem,) = read(data, labels).problems
    assert (problem.path.name, problem.fatal) == ('a.txt', True)
    assert cause in problem.message


def test_an_image_alone_is_empty_and_a_label_alone_is_missing(data):
    data.images('images/b.png')
    data.write('labels/c.txt', LINE)
    listing = read(data, LINE)
    assert [len(sample.boxes) for sample in listing.samples] == [1, 0]
    assert [(p.path.stem, p.fatal, p.names) for p in listing.problems] == [
        ('b', False, None),
        ('c', True, ('tank',)),
    ]


def test_numbers_need_names(data):
    with pytest.raises(DataError, match='empty line'):
        read(data, LINE, names='ship\n\ntank')
    (data.root / 'classes.txt').unlink()
    with pytest.raises(DataError, match='Name the classes'):
        YOLO().read(data.root, 'train')


def test_validating_on_the_training_images_is_no_test_split(data):
    data.write('data.yaml', 'train: images\nval: images\nnames: [ship, tank]')
    assert len(read(data, LINE).samples) == 1
    assert not YOLO().read(data.root, 'test').samples


@pytest.mark.parametrize(('images', 'labels'), [('', ''), ('images/', 'labels/')])
def test_a_label_file_named_like_a_split_is_still_labels(data, images, labels):
    data.write('classes.txt', 'ship\ntank')
    for stem in ('test', 'train_2001'):
        data.images(f'{images}{stem}.png')
        data.write(f'{labels}{stem}.txt', LINE)
    assert not YOLO().has_splits(data.root)
    assert [sample.names for sample in YOLO().read(data.root, 'train').samples] == [['tank']] * 2


def scenes(data, *homes):
    data.write('classes.txt', 'ship\ntank')
    for home in homes:
        data.images(f'images/{home}/1.png')
        data.write(f'labels/{home}/1.txt', LINE)


def homes(data, split):
    samples = YOLO().read(data.root, split).samples
    return [sample.id.removeprefix('images/').removesuffix('/1') for sample in samples]


@pytest.mark.parametrize(
    ('train', 'test'),
    [
        (['day/train', 'night/train'], ['day/test', 'night/test']),
        (['a/b/Training/c'], ['a/b/valid', 'a/b/valid/c']),
        (['day', 'night'], ['day/test']),
        (['day'], ['day/test', 'test']),
        (['day/train', 'train'], ['day/test']),
        (['day/train', 'night'], []),
    ],
)
def test_split_folders_at_any_depth(data, train, test):
    scenes(data, *train, *test)
    data.images('runs/detect/train/results.png', 'runs/detect/val/curve.png')
    assert (homes(data, 'train'), homes(data, 'test')) == (train, test)
    assert not YOLO().read(data.root, 'train').problems


def test_lists_outrank_nested_folders_and_scenes_in_no_split_are_reported(data):
    scenes(data, 'day/train', 'day/test', 'night')
    (problem,) = YOLO().read(data.root, 'train').problems
    assert (problem.path, problem.kind) == (data.root / 'images/night/1.png', 'split')
    data.write('train.txt', 'images/day/train/1.png\nimages/day/test/1.png')
    data.write('test.txt', 'images/night/1.png')
    assert (homes(data, 'train'), homes(data, 'test')) == (['day/test', 'day/train'], ['night'])
