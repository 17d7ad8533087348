import json
import shutil

import pytest

from sar_mm.datasets.inspection import inspect_data
from sar_mm.datasets.layouts import VOC, YOLO, recognise
from sar_mm.datasets.layouts.decisions import describe_image, file_header
from sar_mm.errors import ConfigError, DataError

SHIP, LINE = ('ship', 24, 0, 40, 24), '0 0.5 0.25 0.25 0.5\n'
CHIPS = [f'{name}/{number}.png' for name in ('harbour', 'offshore') for number in (1, 2, 3)]


def ids(report):
    return {split: [s.id for s in listing.samples] for split, listing in report.listings.items()}


@pytest.mark.parametrize(
    ('annotation', 'image'),
    [
        ('{site}/{n}.xml', '{site}/{n}.png'),
        ('{site}/Annotations/{n}.xml', '{site}/JPEGImages/{n}.png'),
        ('boxes/{site}/{n}.xml', 'pictures/{site}/{n}.png'),
        ('{site}/boxes/{n}.xml', '{site}/pictures/{n}.png'),
        ('Annotations/{site}{n}.xml', '{site}/{site}{n}.PNG'),
    ],
)
def test_annotations_are_paired_in_any_arrangement(data, annotation, image):
    pairs = {image.format(site=s, n=n): (s, n) for s in ('harbour', 'offshore') for n in (1, 2)}
    for name, (site, n) in pairs.items():
        data.images(name)
        data.write(annotation.format(site=site, n=n), data.xml((site, n, 1, 9, 9)))
    report = inspect_data(data.root)
    assert (report.layout, report.problems) == (dict(type='VOC'), [])
    assert {s.path: s.boxes[0][:2] for s in report.listings['train'].samples} == {
        data.root / name: box for name, box in pairs.items()
    }


def test_copies_of_subsets_beside_the_annotations_are_not_read(data):
    data.voc({'1': [SHIP], '2': [SHIP]}, train='1', test='2')
    data.images('JPEGImages_test/2.jpg')
    data.write('Annotations_test/2.xml', data.xml(SHIP, SHIP))
    report = inspect_data(data.root)
    assert (report.counts, report.fatal()) == (dict(train=dict(ship=1), test=dict(ship=1)), [])


def test_an_image_missing_from_one_split_is_not_taken_from_another(data):
    data.images('train/1.jpg', 'train/2.jpg', 'val/2.jpg')
    for part in ('train', 'val'):
        data.coco(f'{part}.json', {'1.jpg': [SHIP], '2.jpg': [SHIP]}, dict(ship=1))
    report = inspect_data(data.root)
    assert ids(report) == dict(train=['train/1.jpg', 'train/2.jpg'], test=['val/2.jpg'])
    assert [problem.kind for problem in report.fatal('test')] == ['missing-image']


@pytest.mark.parametrize(
    ('name', 'content'),
    [
        ('boxes.csv', 'filename,class,xmin,ymin,xmax,ymax\n1.png,a,1,2,3,4\n2.png\n3.png'),
        ('export.json', json.dumps([dict(image=f'/upload/{n}.png') for n in (1, 2, 3)])),
        ('table.csv', '文件,类别\n1,a\n2,b\n3,b'),
        ('harbour/1.txt', '(1,2),(30,40),1'),
        ('harbour/1.xml', '<HRSC_Image><HRSC_Objects></HRSC_Objects></HRSC_Image>'),
        ('harbour/1.png.json', '{"objects": []}'),
        ('harbour/1.json', '{"shapes": ['.encode('utf-16-le')),
        ('ImageSets/Main/test.txt', '1'),
        ('labels.csv', ''),
        ('labels.csv', 'file,label'),
        ('ships.gpkg', b'SQLite'),
        ('labels.xlsx', b'PK'),
    ],
)
@pytest.mark.parametrize('task', [None, 'detection'])
def test_images_are_not_unlabelled_while_a_file_is_unexplained(data, name, content, task):
    data.images(*CHIPS)
    path = data.write(name, content)
    with pytest.raises(DataError, match=rf'{path.name} may hold labels.*--layout'):
        recognise(data.root, task=task)
    assert inspect_data(data.root, 'classfolders').counts['train']['offshore'] == 3


def write_harmless_files(data, image):
    prediction = dict(file=str(image), label='ship', score=0.9, unknown=False)
    names = '\n'.join(CHIPS)
    for folder in ('.', 'out', 'out/old', image.parent):
        for name, content in {
            'model.pth': b'PK',
            'model.pth.log': names,
            'report.html': names,
            'found.json': json.dumps([prediction] * 3),
            'none.json': '[]',
            'found.csv': 'id,file,label,score,unknown\n' + names.replace('\n', ',a,1,false\n'),
            'scores.json': '{"metric": "top-1", "per_class": {"ship": 100}}',
        }.items():
            data.write(f'{folder}/{name}', content)
        data.geojson(f'{folder}/chips.geojson', data.feature([(1, 1)], **prediction))
        info = dict(description='Predictions of sar-mm')
        data.json(f'{folder}/coco.json', info=info, images=[dict(id=1, file_name=image.name)])
        data.images(f'{folder}/1.boxes.png')
    data.images('drawn/1.boxes.png', '.new.pth.work/1.png', 'work/phase-1/vis/1.png')
    for name, content in {
        'work/model.pth': b'PK',
        'work/results.json': json.dumps(CHIPS),
        'README.txt': names,
        'LICENSE.txt': '',
        'docs/README.md': 'About',
        'md5sums.txt': names,
        'notes.txt': 'The chip 1.png is blurred.',
        f'{image}.aux.xml': '<PAMDataset/>',
        f'{image.with_suffix(".pgw")}': '1\n0\n0\n-1\n5\n5',
        f'{image}.json': '{"collect": {"incidence": 30}}',
    }.items():
        data.write(name, content)


@pytest.mark.parametrize(
    ('images', 'task'),
    [
        (CHIPS, None),
        (['1.png', '2.png'], None),
        (['1.png', '2.png'], 'detection'),
        (['set/train/a/1.png', 'set/test/a/2.png'], None),
        (['JPEGImages/1.jpg'], None),
    ],
)
def test_our_outputs_and_harmless_files_change_nothing(data, images, task):
    data.images(*images)
    if 'JPEGImages' in images[0]:
        data.voc({'1': [SHIP]})
    before = inspect_data(data.root, task=task)
    write_harmless_files(data, data.root / images[0])
    after = inspect_data(data.root, task=task)
    assert (after.layout, after.listings) == (before.layout, before.listings)


def test_the_same_boxes_in_two_formats_are_no_doubt_but_different_ones_are(data):
    data.voc({'a': [SHIP], 'b': [SHIP]})
    data.write('classes.txt', 'ship')
    data.write('labels/a.txt', LINE)
    assert recognise(data.root) == dict(type='VOC')
    data.write('labels/a.txt', LINE + LINE.replace('0.5', '0.4'))
    with pytest.raises(DataError, match=r'VOC and YOLO.*--layout'):
        recognise(data.root)
    assert inspect_data(data.root, 'yolo').counts['train'] == dict(ship=2)
    with pytest.raises(ConfigError, match='is one of'):
        recognise(data.root, 'yoloo')
    with pytest.raises(DataError, match='not laid out as CVAT'):
        recognise(data.root, 'CVAT')


@pytest.mark.parametrize(
    ('names', 'files'),
    [
        (['1.png', '2.png'], {}),
        (['images/1.png', 'images/2.png'], {}),
        (['images/1.png', 'images/2.png'], {'labels/1.txt': '', 'classes.txt': 'ship'}),
        (['1.png', '2.png'], {'1.xml': '<annotation/>', '2.xml': '<annotation/>'}),
    ],
)
def test_scenes_with_no_box_at_all_are_complete(data, names, files):
    data.images(*names)
    for name, content in files.items():
        data.write(name, content)
    report = inspect_data(data.root, task='detection')
    assert (report.task, report.fatal(), report.counts['train']) == ('detection', [], {})
    assert [sample.complete for sample in report.listings['train'].samples] == [True, True]


def test_labelled_images_are_never_taken_for_empty_scenes(data):
    data.voc({'1': [SHIP], '2': []}, under='scenes')
    data.images(*(f'chips/{name}' for name in CHIPS))
    assert not any(s.complete for s in VOC().read(data.root / 'scenes', 'all').samples)
    with pytest.raises(DataError, match='give the folder that holds both'):
        recognise(data.root / 'scenes/JPEGImages', task='detection')
    with pytest.raises(DataError, match='--layout EmptyScenes'):
        recognise(data.root / 'chips', task='detection')


def test_ignored_boxes_are_counted_apart_and_teach_no_class(data):
    data.voc({'a': []})
    text = data.xml(SHIP, ('ship', 1, 1, 9, 9), ('tank', 1, 1, 9, 9))
    data.write(
        'Annotations/a.xml',
        text.replace('<bndbox><xmin>1<', '<difficult>1</difficult><bndbox><xmin>1<'),
    )
    report = inspect_data(data.root)
    assert (report.counts['train'], report.ignored['train']) == (dict(ship=1), dict(ship=1, tank=1))
    assert '1  tank (ignored)' in str(report)
    assert [problem.names for problem in report.fatal()] == [('tank',)]
    assert not report.fatal(classes=['ship'])


def yolo(data, *stems, under=''):
    for stem in stems:
        data.images(f'{under}images/{stem}.png')
        data.write(f'{under}labels/{stem}.txt', LINE)


@pytest.mark.parametrize(
    ('files', 'named'),
    [
        ({'data.yaml': 'train: ../lists/tr.txt\nval: ../lists/va.txt\nnames: [a]'}, 'tr.txt'),
        ({'data.yaml': 'train: t.txt\nval: v.txt\nnames: [a]', 't.txt': 'a.png'}, 'v.txt'),
        ({'data.yaml': 'val: images/night\nnames: [a]'}, 'night'),
        ({'classes.txt': 'a', 'test.txt': ''}, 'test.txt'),
        ({'classes.txt': 'a', 'ImageSets/Main/test.txt': 'renamed'}, 'test.txt'),
        ({'classes.txt': 'a', 'fold1/test.txt': 'a', 'fold2/test.txt': 'b'}, 'fold2'),
    ],
)
def test_a_lost_or_doubtful_list_is_refused(data, files, named):
    yolo(data, 'a', 'b')
    for name, content in files.items():
        data.write(name, content)
    with pytest.raises(DataError, match=named):
        YOLO().read(data.root, 'train')


@pytest.mark.parametrize(
    ('settings', 'path', 'given'),
    [
        ('data.yaml', 'sar', '.'),
        ('data.yaml', '/home/someone/sar', '.'),
        ('configs/ships.yaml', '../sar', 'configs/ships.yaml'),
        ('configs/ships.yaml', '../sar', '.'),
    ],
)
def test_the_path_key_of_ultralytics(data, settings, path, given):
    yolo(data, 'day/1', 'night/1', under='sar/')
    lines = [f'path: {path}', 'train: images/day', 'val: images/night', 'test: x', 'names: [ship]']
    data.write(settings, '\n'.join(lines))
    listings = inspect_data(data.root / given).listings.values()
    assert [[s.path.parent.name for s in side.samples] for side in listings] == [['day'], ['night']]


@pytest.mark.parametrize('has_train', [True, False])
def test_val_is_scored_if_test_has_no_labels(data, has_train):
    first = 'train' if has_train else 'day'
    yolo(data, f'{first}/1', 'val/2')
    data.images('images/test/3.png')
    data.write('classes.txt', 'ship')
    report = inspect_data(data.root)
    assert ids(report) == dict(train=[f'images/{first}/1'], test=['images/val/2'])
    assert [p.message for p in report.problems] == [
        'its unlabelled test split is neither trained on nor scored.'
    ]


@pytest.mark.parametrize('content', ['', '[]', 'junk'])
def test_a_damaged_index_does_not_remove_its_split(data, content):
    data.images('1.jpg', '2.jpg')
    data.coco('train.json', {'1.jpg': [SHIP]}, dict(ship=1))
    path = data.write('val.json', content)
    assert [problem.path for problem in inspect_data(data.root).fatal('test')] == [path]


def test_a_coco_test_file_may_list_only_images(data):
    data.images('images/1.jpg', 'images/2.jpg', 'images/3.jpg')
    for part, name in dict(train='1.jpg', val='2.jpg').items():
        data.coco(f'annotations/{part}.json', {name: [SHIP]}, dict(ship=1))
    data.json('annotations/test.json', images=[dict(id=1, file_name='3.jpg')])
    assert ids(inspect_data(data.root)) == dict(train=['images/1.jpg'], test=['images/2.jpg'])


def test_class_folders_with_signs_are_classes_and_doubtful_twins_are_refused(data):
    names = ['1.5t', '15t', 'A+', 'A-']
    data.images(*(f'{name}/1.png' for name in names))
    assert inspect_data(data.root).classes == names
    data.images('1_5t/1.png')
    assert 'differ only in punctuation' in inspect_data(data.root).fatal()[0].message


def test_splits_with_longer_names_and_depressions_under_classes(data):
    data.images('TRAIN/2S1/1.png', 'TRAIN/T72/A64/1.png')
    data.images('TEST_30/2S1/30_DEG/1.png', 'TEST_30/T72/30_DEG/A64/1.png')
    both = {'2S1': 1, 'T72': 1}
    assert inspect_data(data.root).counts == dict(train=both, test=both)
    assert inspect_data(data.root / 'TEST_30').counts['train'] == both


def test_linked_class_folders_give_each_file_once(data):
    data.images('set/a/1.png', 'set/b/2.png', 'outside/3.png')
    for link, target in (('a/b', '../b'), ('b/a', '../a'), ('a/up', '../..')):
        (data.root / 'set' / link).symlink_to(target)
    assert inspect_data(data.root / 'set').counts['train'] == dict(a=1, b=1)


def test_decisions_find_their_images_after_a_move_and_refuse_changed_ones(data):
    data.images('work/chips/1.png', 'work/chips/2.png', 'work/chips/3.png')
    images = [
        dict(
            describe_image(data.root / f'work/chips/{number}.png', data.root / 'work/review.html'),
            targets=[dict(decision=decision, label='barge')],
        )
        for number, decision in enumerate(['accepted', 'rejected', 'undecided'], 1)
    ]
    content = dict(file_header('classification'), images=images)
    saved = data.json('Downloads/review.decisions (1).json', **content)
    assert ids(inspect_data(saved))['train'] == ['chips/1.png']
    shutil.move(data.root / 'work', data.root / 'moved')
    assert 'is missing' in inspect_data(saved).fatal()[0].message
    data.json(saved, **content, page=(data.root / 'moved/review.html').as_uri())
    assert inspect_data(saved).counts['train'] == dict(barge=1)
    beside = data.json('moved/chips/review.decisions.json', **content)
    assert inspect_data(beside).counts['train'] == dict(barge=1)
    with pytest.raises(DataError, match='Give that file'):
        recognise(beside.parent)
    shutil.copy(data.root / 'moved/chips/2.png', data.root / 'moved/chips/1.png')
    assert 'has changed' in inspect_data(saved).fatal()[0].message


def test_ultralytics_oriented_boxes_and_autosplit(data):
    data.images('images/a.png', 'images/b.png')
    corners = (25, 10), (41, 22), (35, 30), (19, 18)
    for stem in 'ab':
        data.write(f'labels/{stem}.txt', '0' + ''.join(f' {x / 64} {y / 48}' for x, y in corners))
    data.write('classes.txt', 'ship')
    data.write('autosplit_train.txt', './images/a.png')
    data.write('autosplit_val.txt', './images/b.png')
    report = inspect_data(data.root)
    assert ids(report) == dict(train=['images/a'], test=['images/b'])
    assert sum(report.listings['test'].samples[0].boxes[0].corners, ()) == pytest.approx(
        sum(corners, ())
    )


def test_a_product_or_a_set_of_masks_is_not_class_folders(data):
    data.images('S1.SAFE/measurement/vv.png', 'set/scenes/1.png', 'set/masks/1.png')
    for folder, cause in (('S1.SAFE', 'is one image'), ('set', 'looks like scenes')):
        with pytest.raises(DataError, match=cause):
            recognise(data.root / folder)
