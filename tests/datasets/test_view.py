import json
import shutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image

from sar_mm.datasets.samples import Box, Sample
from sar_mm.datasets.transforms import CentreCrop, CropRoundTarget, PreferClutter
from sar_mm.datasets.view import build_dataset
from sar_mm.datasets.windows import cut_scene
from sar_mm.engine import load_phases, shipped_config
from sar_mm.errors import DataError
from sar_mm.protocol import Protocol
from tests import tiny


def view(root, layout, phases, test=False, kind='SceneDataset', top=(), **options):
    loader = dict(dataset=dict(type=kind, **options))
    config = dict(top, data_root=root, sources=dict(data=dict(type=layout)), scaling={})
    return build_dataset(
        dict(config, train_dataloader=loader, test_dataloader=loader), Protocol(phases), test
    )


def write_coco(root, split, categories, objects):
    (root / split).mkdir(parents=True)
    (root / 'annotations').mkdir(exist_ok=True)
    Image.new('L', (64, 64), len(split)).save(root / split / 'a.png')
    content = dict(
        images=[dict(id=1, file_name='a.png', width=64, height=64)],
        categories=[dict(id=number, name=name) for name, number in categories.items()],
        annotations=[
            dict(id=i, image_id=1, category_id=categories[name], bbox=[10 * i, 0, 8, 8])
            for i, name in enumerate(objects)
        ],
    )
    (root / 'annotations' / f'instances_{split}.json').write_text(json.dumps(content))


def labels(dataset):
    return [box['bbox_label'] for info in dataset.data_list for box in info['instances']]


def test_category_ids_and_sorted_names_never_decide_a_label(tmp_path):
    objects = ['tank', 'ship', '0_new']
    write_coco(tmp_path, 'train', {'0_new': 1, 'ship': 2, 'tank': 3}, objects)
    write_coco(tmp_path, 'test', {'tank': 1, '0_new': 5, 'ship': 9}, objects)
    phases = [['tank', 'ship'], ['0_new']]
    assert labels(view(tmp_path, 'COCO', phases[:1])) == [0, 1]
    assert labels(view(tmp_path, 'COCO', phases, test=True)) == [0, 1, 2]


def test_a_new_phases_labels_do_not_count_from_zero_again(tmp_path):
    write_coco(tmp_path, 'train', {'oilcan': 1}, ['oilcan'])
    assert labels(view(tmp_path, 'COCO', [['ship', 'bridge'], ['oilcan']])) == [2]


def test_a_mixed_scene_exposes_only_the_phases_boxes_and_the_rest_are_counted(tmp_path):
    write_coco(tmp_path, 'train', dict(old=1, new=2, later=3), ['old', 'new', 'old', 'later'])
    dataset = view(tmp_path, 'COCO', [['old'], ['new']])
    assert labels(dataset) == [1]
    assert '3 boxes of other classes are hidden (later 1, old 2)' in dataset.notes[0]
    assert labels(view(tmp_path, 'COCO', [['old'], ['new']], unseen='ignore')) == [1, -1]


def test_a_missing_image_stops_the_run_unless_skipped(scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / 'MSAR')
    (root / 'JPEGImages/01.jpg').unlink()
    with pytest.raises(DataError, match=r'01\.jpg.*\n.*skip_missing'):
        view(root, 'MSAR', tiny.TWO_PHASES[:1])
    skipping = view(root, 'MSAR', tiny.TWO_PHASES[:1], top=dict(skip_missing=True))
    assert len(skipping) == len(view(scenes, 'MSAR', tiny.TWO_PHASES[:1])) - 1


@pytest.mark.parametrize('options', [{}, dict(tile=32), dict(test=True)])
def test_an_image_that_was_resized_after_labelling_stops_the_run(tmp_path, options):
    for split in ('train', 'test'):
        write_coco(tmp_path, split, dict(ship=1), ['ship', 'ship'])
        Image.new('L', (128, 96)).save(tmp_path / split / 'a.png')
    with pytest.raises(DataError, match=r'^.*a\.png: the image is 128 x 96 px, .* 64 x 64 px.*$'):
        view(tmp_path, 'COCO', [['ship']], **options)


def test_a_class_with_no_sample_is_an_error(chips):
    with pytest.raises(DataError, match='no training sample of tank; its classes are: airplane'):
        view(chips, 'ClassFolders', [['ship', 'tank']], kind='ChipDataset')


def test_shots_follow_their_own_seed_and_spare_the_first_phase(chips):
    def drawn(phases, seed, **options):
        top = dict(seeds=dict(shots=seed))
        dataset = view(chips, 'ClassFolders', phases, kind='ChipDataset', top=top, **options)
        return [sample.id for sample in dataset.samples]

    assert len(drawn(tiny.TWO_PHASES[:1], 0, shots=5)) == 26
    assert len(drawn(tiny.TWO_PHASES[:1], 0, share=0.3)) == 8
    first, again, other = (drawn(tiny.TWO_PHASES, seed, shots=5) for seed in (0, 0, 1))
    assert len(first) == 10
    assert first == again != other


def test_validation_is_cut_from_the_training_split(chips):
    def ids(test, **top):
        dataset = view(chips, 'ClassFolders', tiny.TWO_PHASES[:1], test, 'ChipDataset', top)
        return {sample.id for sample in dataset.samples}

    trained, scored = ids(False, validation=0.3), ids(True, validation=0.3)
    assert scored and not trained & scored
    assert trained | scored == ids(False)


def test_every_target_of_a_large_scene_is_whole_in_some_window(tmp_path):
    corners = np.random.default_rng(0).integers(0, 2950, (40, 2)).tolist()
    boxes = tuple(Box('ship', x, y, x + 50, y + 30) for x, y in corners)
    windows = cut_scene(Sample('s', tmp_path, boxes=boxes, size=(3000, 3000)), 400, bool)
    seen = {
        Box('ship', b.x1 + w.window[0], b.y1 + w.window[1], b.x2 + w.window[0], b.y2 + w.window[1])
        for w in windows
        for b in w.boxes
        if not b.ignored
    }
    assert seen >= set(boxes)
    assert all((b.x2 - b.x1) * (b.y2 - b.y1) >= 0.7 * 1500 for b in seen)


def test_a_crop_keeps_boxes_on_their_pixels():
    np.random.seed(0)
    image = np.zeros((300, 500), np.float32)
    image[250:270, 30:70] = 1
    box = dict(bbox=[30, 250, 70, 270], bbox_label=0, ignore_flag=0)
    for _ in range(20):
        crop = CropRoundTarget(64, anywhere=0)(dict(img=image, instances=[box]))
        x1, y1, x2, y2 = map(int, crop['instances'][0]['bbox'])
        assert crop['img'].shape == (64, 64)
        assert crop['img'][y1:y2, x1:x2].sum() == 800


def test_a_centre_crop_cuts_one_side_and_pads_the_other():
    image = np.arange(1.0, 13).reshape(2, 6)
    assert CentreCrop(4)(dict(img=image))['img'].tolist() == [
        [0] * 4,
        [2, 3, 4, 5],
        [8, 9, 10, 11],
        [0] * 4,
    ]


def test_the_aircraft_config_reads_every_real_box(real_data):
    from sar_mm.datasets.layouts import build_layout

    phase = load_phases(shipped_config('hfkr/gfl_aircraft_2+2+2+1.py'))[-1]
    layout, counts = build_layout(phase.config['sources']['aircraft']), Counter()
    for split in ('train', 'test'):
        listing = layout.read(real_data / 'sar-aircraft', split)
        counts.update(
            phase.protocol.index(n) for s in listing.samples + listing.missing for n in s.names
        )
    assert [counts[label] for label in range(7)] == [3730, 1771, 309, 1187, 2557, 2645, 4264]
    assert counts.total() == 16_463


def test_a_coast_is_always_kept_and_open_sea_one_time_in_five():
    np.random.seed(0)
    sea = np.random.rayleigh(0.8, (96, 100)).astype('float32')
    coast, ship = sea.copy(), sea.copy()
    coast[:, :40] *= 6
    ship[30:50, 20:70] = 40

    def kept(image, *boxes):
        crop = dict(img=image, instances=[dict(bbox=box) for box in boxes])
        return np.mean([PreferClutter()(crop) is not None for _ in range(500)])

    assert kept(coast) == 1
    assert kept(sea) == pytest.approx(0.2, abs=0.06)
    assert kept(ship, [20, 30, 70, 50]) == pytest.approx(0.2, abs=0.06)
