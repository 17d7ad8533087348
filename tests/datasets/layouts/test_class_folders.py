import pytest

from sar_mm.datasets.inspection import inspect_data
from sar_mm.datasets.layouts import MSTAR, ClassFolders, mstar, recognise
from sar_mm.errors import DataError


def labels(data, split, layout=None, under='.'):
    listing = (layout or ClassFolders()).read(data.root / under, split)
    return sorted(sample.label for sample in listing.samples)


@pytest.mark.parametrize(
    ('train', 'test'),
    [
        ('train/{}', 'test/{}'),
        ('TRAIN/{}/day 1', 'TEST/{}/day 2/night'),
        ('archive/set/Training/{}', 'archive/set/valid/{}'),
        ('{}/train', '{}/test'),
        ('{}/day/train', '{}/day/test'),
        ('17_DEG/{}', '15_DEG/{}'),
        ('TARGETS/TRAIN/17_DEG/{}/SN_9563', 'TARGETS/TEST/15_DEG/{}/SN_9563'),
        (
            'MSTAR_PUBLIC_MIXED_TARGETS_CD2/17_DEG/COL2/SCENE1/{}',
            'MSTAR_PUBLIC_MIXED_TARGETS_CD1/15_DEG/COL1/SCENE1/{}',
        ),
        ('{}', 'test/{}'),
    ],
)
def test_trees(data, train, test):
    for name in ('0_new', '坦克'):
        data.images(*(f'{train.format(name)}/{file}' for file in ('1.JPG', '2.png')))
        data.images(f'{test.format(name)}/1.tif')
    data.strays()
    assert recognise(data.root) == dict(type='ClassFolders')
    assert ClassFolders().has_splits(data.root)
    assert labels(data, 'train') == ['0_new', '0_new', '坦克', '坦克']
    assert labels(data, 'test') == ['0_new', '坦克']
    listing = ClassFolders().read(data.root, 'all')
    assert len({sample.id for sample in listing.samples}) == 6
    assert not listing.problems


def test_without_a_split_everything_trains_and_nothing_tests(data):
    data.images('ship/1.png', 'train/1.png', 'Ship!/a/2.png')
    assert not ClassFolders().has_splits(data.root)
    assert labels(data, 'train') == ['Ship!', 'Ship!', 'train']
    assert labels(data, 'test') == []


def test_folders_beside_the_splits_are_left_out(data):
    data.images('TRAIN/a/1.png', 'TEST/a/2.png', 'ALL/a/1.png', 'extra/3.png')
    listing = ClassFolders().read(data.root, 'all')
    assert [sample.id for sample in listing.samples] == ['TEST/a/2.png', 'TRAIN/a/1.png']
    assert [(p.path.name, p.fatal) for p in listing.problems] == [('3.png', False)]


@pytest.mark.parametrize(
    ('image', 'given'),
    [
        ('T-90/1.png', 'T-90'),
        ('T-90/SN_1/1.png', 'T-90'),
        ('T-90/train/1.png', 'T-90'),
        ('T-90/train/1.png', 'T-90/train'),
        ('T-90/train/1.png', '.'),
    ],
)
def test_the_folder_of_one_class_is_named_after_itself(data, monkeypatch, image, given):
    data.images(image)
    monkeypatch.chdir(data.root / given)
    assert recognise('.') == dict(type='ClassFolders')
    assert [sample.label for sample in ClassFolders().read('.', 'train').samples] == ['T-90']


def test_an_empty_class_is_fatal_only_to_its_own_name(data):
    data.images('train/a/1.png', 'test/a/1.png')
    data.write('train/b/serial/notes.txt')
    data.write('test/b/Thumbs.db')
    problems = ClassFolders().read(data.root, 'all').problems
    assert [(p.path.parent.name, p.fatal, p.names) for p in problems] == [
        ('test', False, ('b',)),
        ('train', True, ('b',)),
    ]


@pytest.mark.parametrize(
    ('files', 'cause', 'fatal'),
    [
        (['a/1.png', 'a/2.png', 'cover.png'], 'in no class folder', False),
        (['rejected/1.png', '1.png', '2.png'], 'in no class folder', True),
        (['a/1.png', 'a/2.gif'], 'format that is not read', False),
        (['archive/a/1.png', 'archive/b/1.png'], 'read as one class', False),
        (['first/train/a/1.png', 'second/train/b/1.png'], 'either could be the class', True),
    ],
)
def test_no_image_is_dropped_or_mislabelled_in_silence(data, files, cause, fatal):
    data.images(*files)
    problem = ClassFolders().read(data.root, 'train').problems[0]
    assert cause in problem.message
    assert problem.fatal == fatal


def test_a_preview_beside_a_phoenix_file_is_no_second_chip(data):
    data.write('2S1/HB1.000', '\n[PhoenixHeaderVer01.04]')
    data.images('2S1/HB1.JPG')
    assert [s.id for s in ClassFolders().read(data.root, 'all').samples] == ['2S1/HB1.000']


@pytest.mark.parametrize(
    ('standard', 'spellings'),
    [
        ('BRDM2', 'BRDM_2 BRDM-2 brdm2_truck'),
        ('BTR60', 'BTR_60 BTR-60 btr60_transport'),
        ('ZSU234', 'ZSU_23_4 ZSU23-4 zsu23-4_gun'),
        ('T72', 'T-72 T72(SN_132) t72_tank'),
        ('BMP2', 'BMP2(SN_9563) bmp2_tank'),
        ('BTR70', 'BTR70(SN_C71)'),
        ('ZIL131', 'ZIL-131'),
        ('2S1', '2s1_gun'),
        ('D7', 'd7_bulldozer'),
        (None, 'T72B3 SLICY 2S19'),
    ],
)
def test_mstar_spellings(standard, spellings):
    assert set(map(mstar.standard_name, spellings.split())) == {standard}


def test_mstar_keeps_the_standard_serials(data):
    folders = ['T72(SN_132)', 'T72(SN_812)', 'BMP2/SN_9563', 'BMP2/c21', 'BTR_60/SN_K10YT7532']
    data.images(*(f'train/{folder}/1.jpeg' for folder in folders))
    assert labels(data, 'train', MSTAR()) == ['BMP2', 'BTR60', 'T72']
    assert labels(data, 'train', MSTAR(serials='all')) == ['BMP2', 'BMP2', 'BTR60', 'T72', 'T72']
    assert recognise(data.root) == dict(type='MSTAR', serials='all')


@pytest.mark.parametrize('files', [[], ['notes.txt'], ['images/1.png', 'labelTxt/1.txt']])
def test_an_unknown_folder_says_what_was_expected(data, files):
    for name in files:
        data.write(name)
    with pytest.raises(DataError, match=r'数据 集.*Expected chips.*VOC.*COCO.*YOLO'):
        recognise(data.root)


@pytest.mark.parametrize(
    ('image', 'given'),
    [
        ('JPEGImages/1.jpg', 'JPEGImages'),
        ('imgs/train/1.jpg', 'imgs'),
        ('images/train/1.jpg', 'images/train'),
        ('train2017/1.jpg', 'train2017'),
    ],
)
def test_the_image_folder_of_scenes_is_no_class(data, image, given):
    data.images(image)
    if given == 'train2017':
        data.coco('annotations/instances_train2017.json', {'1.jpg': []}, dict(ship=1))
    with pytest.raises(DataError, match='give the folder that holds both'):
        recognise(data.root / given)


def test_real_mstar(real_data):
    train, test = (MSTAR().read(real_data / 'mstar', split) for split in ('train', 'test'))
    assert (len(train.samples), len(test.samples)) == (2746, 2425)
    assert {sample.label for sample in train.samples} == set(mstar.CLASSES)
    raw = MSTAR().read(real_data / 'mstar-raw', 'test').samples
    assert {(s.label, s.path.parent.name) for s in raw} == {
        ('BMP2', 'SN_9563'),
        ('BTR70', 'SN_C71'),
        ('T72', 'SN_132'),
    }
    assert all(b'DesiredDepression= 15' in sample.path.read_bytes() for sample in raw)


def test_unlabelled_test_images_stop_nothing(data):
    data.images('train/a/1.png', 'test/2.png')
    report = inspect_data(data.root)
    assert report.counts == dict(train=dict(a=1), test={})
    assert [(p.fatal, 'unlabelled test' in p.message) for p in report.problems] == [(False, True)]
    data.images('val/a/3.png')
    assert [s.id for s in ClassFolders().read(data.root, 'test').samples] == ['val/a/3.png']
