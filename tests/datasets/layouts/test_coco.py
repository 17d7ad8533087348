import json

import pytest

from sar_mm.datasets.layouts import COCO, recognise
from sar_mm.datasets.samples import Box
from sar_mm.errors import DataError

SHIP, TANK = ('ship', 1, 2, 30, 40), ('油罐', 10, 20, 15.5, 25)


@pytest.mark.parametrize(
    ('annotations', 'images', 'written'),
    [
        ('annotations/instances_{}2017.json', '{}2017/', ''),
        ('annotations/{}.json', 'images/{}/', ''),
        ('{}/_annotations.coco.json', '{}/', ''),
        ('{}/labels.json', '{}/data/', ''),
        ('set/{}.json', 'set/images/{}/', 'D:\\work\\images\\{}\\'),
    ],
)
def test_classes_are_names_in_every_arrangement(data, annotations, images, written):
    for part, categories in (('train', {'ship': 1, '油罐': 2}), ('val', {'油罐': 0, 'ship': 7})):
        data.images(images.format(part) + '1.JPG')
        scenes = {written.format(part) + '1.jpg': [SHIP, TANK]}
        data.coco(annotations.format(part), scenes, categories)
    data.strays()
    assert recognise(data.root) == dict(type='COCO')
    for split, part in (('train', 'train'), ('test', 'val')):
        listing = COCO().read(data.root, split)
        assert [(s.path, s.boxes) for s in listing.samples] == [
            (data.root / images.format(part) / '1.JPG', (Box(*SHIP), Box(*TANK)))
        ]
        assert not listing.problems
    assert len(COCO().read(data.root, 'all').samples) == 2


def test_subsets_and_unions_beside_the_splits_are_passed_over(data):
    data.images('JPEGImages/a.jpg', 'JPEGImages/b.jpg')
    files = {'train2017': 'a', 'test2017': 'b', 'train_test2017': 'ab', 'test_inshore': ''}
    for name, stems in files.items():
        data.coco(f'annotations/{name}.json', {f'{s}.jpg': [SHIP] for s in stems}, dict(ship=1))
    assert [s.path.stem for s in COCO().read(data.root, 'test').samples] == ['b']
    assert [s.path.stem for s in COCO().read(data.root, 'train').samples] == ['a']


@pytest.mark.parametrize('home', ['', 'images/'])
def test_one_file_is_split_by_the_folders_of_its_images(data, home):
    names = ['train/1.jpg', 'test/1.jpg', 'extra/1.jpg']
    data.images(*(home + name for name in names))
    data.coco('labels.json', {name: [SHIP] for name in names}, dict(ship=1))
    train, test = (COCO().read(data.root, split) for split in ('train', 'test'))
    assert [sample.id for sample in train.samples] == [f'{home}train/1.jpg']
    assert [sample.id for sample in test.samples] == [f'{home}test/1.jpg']
    assert [(p.path.parent.name, p.fatal) for p in train.problems] == [('extra', False)]
    # Test images that have no labels are no split.
    data.coco('labels.json', {names[0]: [SHIP]}, dict(ship=1))
    assert not COCO().has_splits(data.root)


def test_cvat_names_the_image_folder_after_its_subset(data):
    data.images('images/default/a.jpg')
    data.coco('annotations/instances_default.json', {'a.jpg': [SHIP]}, dict(ship=1))
    listing = COCO().read(data.root, 'train')
    assert [sample.id for sample in listing.samples] == ['images/default/a.jpg']
    assert not listing.problems


def test_two_files_for_one_split_must_be_told_apart(data):
    data.images('a.jpg')
    for name in ('ships', 'tanks'):
        data.coco(f'{name}.json', {'a.jpg': [(name, 1, 2, 3, 4)]}, {name: 1})
    with pytest.raises(DataError, match=r'ships\.json and .*tanks\.json'):
        COCO().read(data.root, 'train')
    assert COCO(files=dict(train='tanks.json')).read(data.root, 'train').samples[0].names == [
        'tanks'
    ]


def edited(data, section, **changes):
    data.images('images/a.jpg', 'images/b.jpg')
    path = data.coco('result.json', {'b.jpg': [], 'a.jpg': [SHIP]}, dict(tank=2, ship=1))
    content = json.loads(path.read_text())
    content[section][-1].update(changes)
    path.write_text(json.dumps(content), 'utf-8-sig')
    return COCO().read(data.root, 'train')


def test_crowds_are_ignored_and_ids_may_be_text(data):
    listing = edited(data, 'annotations', iscrowd=1, image_id='1', category_id=1.0)
    assert [sample.boxes for sample in listing.samples] == [(Box(*SHIP, ignored=True),), ()]


@pytest.mark.parametrize(
    ('rotation', 'corners'),
    [(0.0, (20, 20, 40, 24)), (270, (28, 12, 32, 32)), (36.8699, (20.8, 14.4, 39.2, 29.6))],
)
def test_a_box_rotated_in_cvat_is_enclosed(data, rotation, corners):
    # The last angle has a cosine of 0.8 and a sine of 0.6.
    listing = edited(data, 'annotations', bbox=[20, 20, 20, 4], attributes=dict(rotation=rotation))
    assert listing.samples[0].boxes[0][1:5] == pytest.approx(corners)


@pytest.mark.parametrize(
    ('section', 'changes', 'cause'),
    [
        ('annotations', dict(category_id=9), 'category id 9'),
        ('annotations', dict(image_id=9), 'image id 9'),
        ('annotations', dict(bbox=[1, 2, 3]), 'no bbox'),
        ('annotations', dict(bbox=[9, 9, -3, 3]), 'of a.jpg is inverted'),
        ('annotations', dict(bbox=[9, 9, None, 3]), 'not a number'),
        ('categories', dict(id=2), 'two of its categories'),
        ('images', dict(file_name='b.jpg'), 'two entries'),
        ('images', dict(file_name='../c.jpg'), 'image is missing'),
    ],
)
def test_faults_are_fatal(data, section, changes, cause):
    (problem,) = edited(data, section, **changes).problems
    assert problem.fatal
    assert cause in problem.message


def test_split_folders_at_any_depth(data):
    scenes = {f'day/{part}/1.jpg': [SHIP] for part in ('train', 'test')}
    data.images(*(f'images/{name}' for name in scenes))
    data.coco('annotations.json', scenes, {'ship': 1})
    for split in ('train', 'test'):
        samples = COCO().read(data.root, split).samples
        assert [sample.id for sample in samples] == [f'images/day/{split}/1.jpg']
