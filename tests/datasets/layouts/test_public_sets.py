from collections import Counter

import numpy as np
import pytest
from mmengine import DefaultScope
from PIL import Image

from sar_mm.datasets.inspection import find_duplicates
from sar_mm.datasets.layouts import (
    MSAR,
    SARACD,
    SSDD,
    BoxChips,
    ClassFolders,
    OpenSARShip,
    SARAircraft,
    public_scenes,
    recognise,
)
from sar_mm.datasets.view import Catalog, build_dataset
from sar_mm.engine import load_phases, shipped_config
from sar_mm.errors import ConfigError
from sar_mm.imagery import read_amplitude
from sar_mm.registry import SCOPE


def msar(data, *scenes):
    boxes = {f'0{n}': [(name, 1, 2, 30, 40) for name in names] for n, names in enumerate(scenes, 1)}
    data.voc(boxes, under='MSAR-1.0 dataset', decodable=False)


def test_msar_as_released(data):
    msar(data, ['船只', 'W'], ['W'], ['桥梁', '油罐'], ['飞机'])
    assert recognise(data.root) == dict(type='MSAR')
    assert MSAR().has_splits(data.root)
    listing = MSAR().read(data.root, 'all')
    assert [s.names for s in listing.samples] == [['ship'], ['bridge', 'oilcan'], ['airplane']]
    assert [(p.path.stem, p.fatal) for p in listing.problems] == [('01', False), ('02', False)]


def test_a_users_own_chinese_names_are_kept(data):
    data.voc({'01': [('船只', 1, 2, 30, 40)]})
    assert recognise(data.root) == dict(type='VOC')


def test_msar_balanced(data, monkeypatch):
    monkeypatch.setattr(public_scenes, '_MSAR_BALANCE', dict(oilcan=10, ship=30))
    msar(data, *[['船只']] * 80, *[['油罐']] * 40, *[['桥梁', '船只']] * 5, *[['飞机']] * 3)
    layout = MSAR(balanced=True)
    train, test, both = (layout.read(data.root, s).samples for s in ('train', 'test', 'all'))
    counts = Counter(name for sample in both for name in sample.names)
    assert counts == dict(ship=30, oilcan=10, bridge=5, airplane=3)
    assert sorted(train + test, key=lambda sample: sample.id) == both
    assert sum('ship' in sample.names for sample in test) == 6
    for sample in train:
        sample.path.unlink()
        (sample.path.parents[1] / 'Annotations' / f'{sample.id}.xml').unlink()
    assert layout.read(data.root, 'test').samples == test


def test_ssdd_inside_its_official_archive(data):
    for style in ('BBox_SSDD', 'RBox_SSDD'):
        data.voc({'1': [(style, 1, 2, 3, 4)]}, under=f'Official-SSDD-OPEN/{style}/voc_style')
    assert SSDD().read(data.root, 'all').samples[0].names == ['BBox_SSDD']


def test_real_ssdd(real_data):
    assert recognise(real_data / 'ssdd') == dict(type='SSDD')
    train, test = (SSDD().read(real_data / 'ssdd', split).samples for split in ('train', 'test'))
    assert (len(train), len(test)) == (1044, 116)
    assert sum(len(sample.boxes) for sample in train + test) == 2587
    assert [p.path.stem for p in find_duplicates(train, test)] == ['000632', '000637', '000640']


def test_real_sar_aircraft(real_data):
    train, test = (SARAircraft().read(real_data / 'sar-aircraft', s) for s in ('train', 'test'))
    assert [len(side.samples + side.missing) for side in (train, test)] == [3489, 879]
    scenes = train.samples + train.missing + test.samples + test.missing
    assert Counter(name for scene in scenes for name in scene.names) == {
        'A220': 3730,
        'A320/321': 1771,
        'A330': 309,
        'ARJ21': 1187,
        'Boeing737': 2557,
        'Boeing787': 2645,
        'other': 4264,
    }
    assert {(p.kind, p.fatal) for p in train.problems} == {('missing-image', True)}


def test_sar_acd_groups_look_alikes(data):
    data.images(*(f'{name}/{index}.png' for name in ('A220', 'A330') for index in range(3)))
    original = read_amplitude(data.root / 'A220/0.png')
    noise = np.random.default_rng(0).normal(0, 8, original.shape)
    twin = (0.7 * original + noise).clip(0, 255).astype(np.uint8)
    Image.fromarray(twin).save(data.root / 'A220/twin.png')
    data.write('A330/copy.png', (data.root / 'A220/1.png').read_bytes())
    listing = SARACD().read(data.root, 'all')
    assert {s.id: s.group for s in listing.samples if s.group != s.id} == {
        'A220/twin.png': 'A220/0.png',
        'A330/copy.png': 'A220/1.png',
    }
    assert [(p.kind, p.fatal) for p in listing.problems] == [('conflict', False)]
    assert {s.group for s in SARACD(grouped=False).read(data.root, 'all').samples} == {None}


def test_real_sar_acd(real_data):
    root = real_data / 'sar-acd'
    assert recognise(root) == dict(type='SARACD')
    train, test = (SARACD().read(root, split) for split in ('train', 'test'))
    assert len(train.samples) + len(test.samples) == 3032
    assert len(train.problems) == 20
    assert not find_duplicates(train.samples, test.samples)
    assert min(Counter(sample.label for sample in test.samples).values()) > 50
    assert find_duplicates(
        *(SARACD(grouped=False).read(root, s).samples for s in ('train', 'test'))
    )


def test_opensarship_joins_chips_to_ships(data):
    ships = ''.join(
        f'<ship><a><Center_x>{x}</Center_x><Center_y>9</Center_y></a><Name>A & B</Name>'
        f'<MMSI>{mmsi}</MMSI><Elaborated_type>{kind}</Elaborated_type></ship>'
        for x, mmsi, kind in [(3, 7, 'container\xa0ship'), (2, 0, 'LPG Tanker'), (1, 7, 'NA')]
    )
    data.write('S1A/Ship.xml', f'<ShipList>{ships}<\\ShipList>')
    for chip in ('Cargo_x1_y9', 'Tanker_x2_y9', 'Cargo_x3_y9', 'Cargo_x4_y9'):
        data.images(f'S1A/Patch/{chip}.tif', f'S1A/Patch_Uint8/Visual_{chip}_vv.tif')
    assert recognise(data.root) == dict(type='OpenSARShip')
    listing = OpenSARShip().read(data.root, 'all')
    assert [(sample.label, sample.group) for sample in listing.samples] == [
        ('Cargo', 'MMSI 7'),
        ('Container', 'MMSI 7'),
        ('Tanker', None),
    ]
    assert [(p.path.stem, p.fatal) for p in listing.problems] == [('Cargo_x4_y9', False)]
    data.images('S1A/Patch_Uint8/Visual_Cargo_x1_y9_vh.tif')
    visual = OpenSARShip('Patch_Uint8').read(data.root, 'all')
    assert [(s.id, s.label) for s in visual.samples] == [(s.id, s.label) for s in listing.samples]
    assert all(sample.path.stem.endswith('_vv') for sample in visual.samples)
    assert len(visual.problems) == 1


def test_real_opensarship(real_data):
    listing = OpenSARShip().read(real_data / 'opensarship', 'all')
    counts = Counter(sample.label for sample in listing.samples)
    assert (counts.total(), counts['Bulk Carrier'], counts['Container']) == (158, 21, 10)
    assert not listing.problems
    # Calibration gives intensity, which is read as the single-look chip's amplitude up to a gain.
    chip = next(sample.path for sample in listing.samples if '_SLC_' in sample.id)
    calibrated = read_amplitude(chip.parents[1] / 'Patch_Cal' / chip.name)
    assert np.corrcoef(read_amplitude(chip).ravel(), calibrated.ravel())[0, 1] > 0.95


def test_the_joined_protocol_gives_ships_and_vehicles_one_scale(real_data):
    config = shipped_config('incsar/incsar_mstar-opensarship_b2inc2.py')
    phases = load_phases(config, dict(data_root=str(real_data)))
    for phase in (phases[0], phases[-1]):
        with DefaultScope.overwrite_default_scope(SCOPE):
            dataset = build_dataset(phase.config, phase.protocol, False, Catalog())
        peaks = [dataset[index]['inputs'].max().item() for index in range(5)]
        assert min(peaks) > 0.2 and max(peaks) <= 1


def test_any_layout_of_chips_is_capped_by_class(data):
    data.images(*(f'train/{name}/{index}.png' for name in ('ship', 'tank') for index in range(6)))
    capped = ClassFolders(max_train=dict(Ship=2)).read(data.root, 'train').samples
    assert Counter(sample.label for sample in capped) == dict(ship=2, tank=6)
    with pytest.raises(ConfigError, match='whole numbers'):
        ClassFolders(max_test=-1)
    with pytest.raises(ConfigError, match='has scenes'):
        MSAR(max_train=5)


def test_box_chips(data):
    data.voc(
        {'a': [('ship', 1.5, 10, 20, 20.2), ('tank', 50, 30, 54, 46)], 'b': [('tank', 1, 2, 3, 4)]}
    )
    (data.root / 'JPEGImages/b.jpg').unlink()
    listing = BoxChips(dict(type='VOC'), margin=3, min_size=14).read(data.root, 'train')
    assert [(s.id, s.label, s.window, s.group) for s in listing.samples] == [
        ('a#0', 'ship', (0, 7, 23, 24), 'a'),
        ('a#1', 'tank', (45, 27, 59, 48), 'a'),
    ]
    assert [(p.kind, p.names) for p in listing.problems] == [('missing-image', ('tank',))]


def test_box_chips_are_capped_by_class_and_split_by_scene(data):
    boxes = [('boat', 1, 2, 3, 4), ('tank', 1, 2, 3, 4)] * 2
    data.voc({str(index): boxes for index in range(20)}, decodable=False)
    layout = BoxChips(
        dict(type='VOC'),
        max_train=dict(SHIP=5),
        max_test=3,
        test_share=0.5,
        names=dict(boat='ship'),
    )
    train, test = (layout.read(data.root, split).samples for split in ('train', 'test'))
    counts = Counter(sample.label for sample in train)
    assert counts['ship'] == 5 < counts['tank']
    assert Counter(sample.label for sample in test) == dict(ship=3, tank=3)
    assert not {sample.group for sample in train} & {sample.group for sample in test}
    with pytest.raises(ConfigError, match='with boxes'):
        BoxChips(dict(type='MSTAR'))
