import shutil
import zlib

import numpy as np
import rasterio
from PIL import Image

from sar_mm.datasets.inspection import find_duplicates, inspect_data
from sar_mm.datasets.samples import Sample
from sar_mm.imagery import Reading


def chips(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(zlib.crc32(name.encode())).integers(0, 256, (48, 64))
        Image.fromarray(pixels.astype(np.uint8)).save(root / name)


def summary(problems):
    return sorted((problem.kind, problem.path.name, problem.fatal) for problem in problems)


def test_clean_chips(tmp_path):
    chips(tmp_path, 'train/T-72/1.png', 'train/T-72/2.png', 'train/船/3.png', 'test/t72/4.png')
    report = inspect_data(tmp_path)
    assert (report.layout, report.task) == (dict(type='ClassFolders'), 'classification')
    assert report.counts == {'train': {'T-72': 2, '船': 1}, 'test': {'T-72': 1}}
    assert list(report.sizes.values()) == [(64, 48)] * 4
    lines = str(report).splitlines()
    assert lines.pop(7).startswith('Units: ')
    assert lines[2:] == [
        '   train    test  chips of class',
        '       2       1  T-72',
        '       1       0  船',
        '       3       1  images in all',
        '',
        '',
        'No problems found.',
    ]


def test_the_bands_units_and_spacing_in_use_are_shown(tmp_path):
    power = np.random.default_rng(0).exponential(0.05, (3, 64, 64)).astype(np.float32)
    power[2] = 35
    grid = dict(crs='EPSG:32631', transform=rasterio.Affine(10, 0, 500_000, 0, -10, 5_000_000))
    with rasterio.open(
        tmp_path / 'a.tif', 'w', 'GTiff', 64, 64, 3, dtype='float32', **grid
    ) as file:
        file.write(power)
        file.descriptions = 'Sigma0_VV', 'Sigma0_VH', 'angle'
    shown = str(inspect_data(tmp_path))
    assert 'Units: power. Bands: Sigma0_VV, Sigma0_VH. Pixel spacing: 10 m.' in shown
    shown = str(inspect_data(tmp_path, reading=Reading('amplitude', ('2',), 3)))
    assert 'Units: amplitude. Bands: Sigma0_VH. Pixel spacing: 3 m.' in shown


def test_every_problem_is_listed_and_only_some_are_fatal(tmp_path):
    chips(tmp_path, 'train/a/good.jpg', 'train/b/cut.jpg', 'test/c/new.jpg', 'val/a/spare.jpg')
    cut = tmp_path / 'train/b/cut.jpg'
    cut.write_bytes(cut.read_bytes()[:-500])
    shutil.copy(tmp_path / 'train/a/good.jpg', tmp_path / 'test/c/copy.jpg')
    Image.new('L', (8, 8)).save(tmp_path / 'train/a/black.png')
    (tmp_path / 'test/c/empty.png').touch()
    report = inspect_data(tmp_path)
    assert summary(report.problems) == [
        ('blank', 'black.png', False),
        ('conflict', 'good.jpg', False),
        ('duplicate', 'copy.jpg', False),
        ('split', tmp_path.name, False),
        ('unknown-class', tmp_path.name, False),
        ('unreadable', 'cut.jpg', True),
        ('unreadable', 'empty.png', True),
    ]
    assert [problem.path for problem in report.fatal()] == [cut]
    assert not report.fatal(classes=['A'])
    assert [problem.path.name for problem in report.fatal('test')] == ['empty.png']
    assert all(str(problem) in str(report) for problem in report.problems)
    assert '1 more of the kind unreadable' in report.format(limit=1)


def test_an_image_resized_after_labelling_is_fatal(tmp_path):
    chips(tmp_path, 'a.png')
    (tmp_path / 'a.xml').write_text(
        '<annotation><size><width>128</width><height>96</height></size><object><name>ship</name>'
        '<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>9</xmax><ymax>9</ymax></bndbox></object>'
        '</annotation>'
    )
    report = inspect_data(tmp_path)
    assert (report.task, report.has_splits) == ('detection', False)
    (problem,) = report.fatal()
    assert '64 x 48 px, but its annotation is for 128 x 96' in problem.message


def test_data_with_nothing_to_learn_is_fatal(tmp_path):
    chips(tmp_path, 'test/a/1.png')
    report = inspect_data(tmp_path)
    assert [problem.kind for problem in report.fatal()] == ['empty']
    assert not report.fatal('test')


def test_a_name_stays_text_in_the_terminal(tmp_path):
    chips(tmp_path, 'a\x1b[2Jb/1.png')
    assert 'a\\x1b[2Jb' in str(inspect_data(tmp_path))


def test_duplicates_have_the_same_bytes_and_window(tmp_path):
    samples = {}
    for name, content in dict(a=b'0', copy=b'0', near=b'1', twice=b'1').items():
        (tmp_path / name).write_bytes(content + bytes(9000))
        samples[name] = Sample(name, tmp_path / name)
    part = Sample('part', tmp_path / 'a', window=(0, 0, 4, 4))
    absent = Sample('absent', tmp_path / 'absent')
    train, *test = samples.values()
    assert summary(find_duplicates([train, absent], [*test, part, absent])) == [
        ('duplicate', 'copy', False)
    ]


def test_scene_sets_side_by_side_are_not_classes_of_chips(scenes, tmp_path):
    for name in ('day', 'night'):
        shutil.copytree(scenes, tmp_path / name)
    once, twice = inspect_data(tmp_path / 'day'), inspect_data(tmp_path)
    assert twice.task == 'detection'
    for split, counts in once.counts.items():
        assert twice.counts[split] == {name: 2 * count for name, count in counts.items()}
