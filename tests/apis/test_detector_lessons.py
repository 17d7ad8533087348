"""What the recommended detector learns from later lessons, through the public commands."""

import json

import cv2
import numpy as np
import pytest
import torch

import sar_mm
from sar_mm.checkpoint import ModelFile
from sar_mm.errors import ConfigError
from sar_mm.models import build_model
from tests import tiny
from tests.apis.test_exporting import Exported
from tests.test_checkpoint import RELEASED

SHORT = {
    'train_cfg.max_epochs': 10,
    'train_dataloader.dataset.crop': 64,
    'train_dataloader.dataset.max_crops': 128,
}


def write_scenes(folder, count, seed, drawn, labelled=None, side=128):
    """LabelMe scenes with two of each shape: a `bar` at any angle, a `ring`, a `disc`."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True)
    for index in range(count):
        level, shapes = np.full((side, side), 20, np.float32), []
        cells = rng.permutation((side // 42) ** 2)
        for name, cell in zip(2 * drawn, cells, strict=False):
            x, y = (42 * np.array(divmod(cell, side // 42)) + rng.integers(18, 25, 2)).tolist()
            if name == 'bar':
                points = cv2.boxPoints(((x, y), (30, 9), rng.uniform(0, 180)))
                cv2.fillPoly(level, [(points - 0.5).round().astype(int)], 120)
                shape = dict(shape_type='rotation', points=points.tolist())
            else:
                cv2.circle(level, (x, y), 9, 120, 3 if name == 'ring' else -1)
                shape = dict(shape_type='rectangle', points=[[x - 10, y - 10], [x + 11, y + 11]])
            if name in (drawn if labelled is None else labelled):
                shapes.append(dict(shape, label=name))
        pixels = level * rng.gamma(8, 1 / 8, level.shape)
        cv2.imwrite(str(folder / f'{index}.png'), pixels.clip(1, 255).astype(np.uint8))
        if labelled != []:
            note = dict(imagePath=f'{index}.png', imageWidth=side, imageHeight=side, shapes=shapes)
            (folder / f'{index}.json').write_text(json.dumps(note))
    return folder


@pytest.fixture(scope='module')
def root(tmp_path_factory):
    """Holds a model of rotated bars, and that model extended with upright rings."""
    root = tmp_path_factory.mktemp('lessons')
    write_scenes(root / 'test', 6, 0, ['bar', 'ring'])
    bars = write_scenes(root / 'bars', 30, 1, ['bar'])
    sar_mm.fit(bars, root / 'bars.pth', options={**tiny.SMALL_DETECTOR, 'train_cfg.max_epochs': 14})
    rings = write_scenes(root / 'rings', 5, 2, ['bar', 'ring'], ['ring'])
    sar_mm.extend(root / 'bars.pth', rings, root / 'both.pth', options=SHORT)
    return root


def scores(model, scenes, label='bar', min_score=0.01):
    found = sar_mm.predict(model, scenes, min_score=min_score)
    return sorted((row['score'] for row in found if row['label'] == label), reverse=True)


def heads(model):
    return {name.split('.')[1] for name in ModelFile.load(model).weights if name[:6] == 'heads.'}


def test_rotated_and_upright_lessons_mix_and_unlabelled_old_targets_survive(root):
    result = sar_mm.evaluate(root / 'both.pth', root / 'test')
    assert result['rotated']
    assert min(result['per_class'].values()) > 85
    assert result['recall'] > 80


def test_onnx_gives_the_same_rotated_boxes_at_every_level(root, tmp_path):
    saved = ModelFile.load(root / 'both.pth')
    saved.weights['heads.0.levels'] = torch.tensor([1.0, 1, 0, 0])
    saved.save(tmp_path / 'model.pth')
    exported = Exported(tmp_path / 'model.pth', tmp_path, min_score=0.3)
    scene = cv2.imread(str(root / 'test/0.png'), 0)
    for pixels in scene, cv2.resize(scene, (385, 380)):
        expected = sar_mm.predict(tmp_path / 'model.pth', pixels, min_score=0.3)
        _, found, *_, corners = exported(pixels)
        assert len(expected) >= 2
        assert found == pytest.approx([row['score'] for row in expected], abs=1e-3)
        assert corners == pytest.approx(np.array([row['corners'] for row in expected]), abs=0.1)


def test_empty_scenes_remove_false_alarms_and_can_be_forgotten(root, tmp_path):
    decoys = write_scenes(tmp_path / 'decoys', 6, 3, ['disc'], [])
    others = write_scenes(tmp_path / 'others', 6, 4, ['disc'], [])
    old, new = root / 'bars.pth', tmp_path / 'new.pth'
    sar_mm.extend(old, decoys, new)
    assert heads(new) == heads(old)
    assert sum(scores(new, others)) < 0.6 * sum(scores(old, others))
    before, after = (sar_mm.evaluate(model, root / 'test')['all'] for model in (old, new))
    # Among twelve bars, one false alarm that passes the last two costs 1.3 points.
    assert after > before - 2
    sar_mm.forget(new, decoys, tmp_path / 'back.pth')
    assert scores(tmp_path / 'back.pth', others) == pytest.approx(scores(old, others), abs=2e-3)


def test_one_more_scene_adds_no_network_and_lowers_no_score(root, tmp_path):
    sar_mm.extend(
        root / 'both.pth', write_scenes(tmp_path / 'a', 1, 5, ['bar']), tmp_path / 'a.pth'
    )
    assert heads(tmp_path / 'a.pth') == {'0', '1'}
    before, after = (scores(m, root / 'test')[:12] for m in (root / 'both.pth', tmp_path / 'a.pth'))
    # More examples may raise a doubtful bar, but must lower none.
    changes = np.subtract(after, before)
    assert changes.min() > -0.03
    assert np.median(abs(changes)) < 0.01


def test_complete_scenes_are_background_for_every_class(root, tmp_path):
    rings = write_scenes(tmp_path / 'rings', 12, 6, ['bar', 'ring'], ['ring'])
    means = []
    for complete in (False, True):
        sar_mm.extend(root / 'both.pth', rings, tmp_path / f'{complete}.pth', complete=complete)
        means.append(np.mean(scores(tmp_path / f'{complete}.pth', root / 'test')[:12]))
    assert means[0] > np.mean(scores(root / 'both.pth', root / 'test')[:12]) - 0.05
    assert means[1] < means[0] - 0.1


def test_merging_equals_teaching_in_turn_and_a_lesson_can_be_taken_back(root, tmp_path):
    decoys = write_scenes(tmp_path / 'decoys', 3, 7, ['disc'], [])
    sar_mm.extend(root / 'bars.pth', decoys, tmp_path / 'site.pth')
    sites = [root / 'both.pth', tmp_path / 'site.pth']
    sar_mm.merge(sites, tmp_path / 'merged.pth', root / 'bars.pth')
    assert sar_mm.evaluate(tmp_path / 'merged.pth', root / 'test')['all'] > 85
    sar_mm.forget(tmp_path / 'merged.pth', root / 'rings', tmp_path / 'back.pth')
    back, site = (ModelFile.load(tmp_path / f'{name}.pth').weights for name in ('back', 'site'))
    assert back.keys() == site.keys()
    assert all(torch.allclose(back[name], site[name], atol=5e-3) for name in site)


def test_joined_classes_keep_both_heads_and_can_be_extended(root, tmp_path):
    sar_mm.edit(root / 'both.pth', tmp_path / 'one.pth', rename={'ring': 'bar'})
    discs = write_scenes(tmp_path / 'discs', 3, 8, ['disc'])
    sar_mm.extend(tmp_path / 'one.pth', discs, tmp_path / 'two.pth', options=SHORT)
    assert heads(tmp_path / 'two.pth') == {'0', '1', '2'}
    assert 22 <= len(scores(tmp_path / 'two.pth', root / 'test', min_score=0.75)) <= 26


def test_a_lesson_that_teaches_nothing_is_reported(root, tmp_path):
    data = write_scenes(tmp_path / 'blank', 3, 9, ['ring'])
    for index in range(3):
        noise = np.random.default_rng(index).gamma(8, 3, (128, 128))
        cv2.imwrite(str(data / f'{index}.png'), noise.astype(np.uint8))
    options = {**SHORT, 'train_cfg.max_epochs': 1}
    result = sar_mm.extend(root / 'bars.pth', data, tmp_path / 'new.pth', options=options)
    assert any('nothing useful' in warning for warning in result['warnings'])


@pytest.mark.parametrize('released', [True, False])
def test_distillers_are_refused(root, released):
    saved = ModelFile.load(RELEASED / 'detector-v1.pth' if released else root / 'both.pth')
    config = dict(saved.config['model'], distillers=dict(old=dict(type='ElasticResponse')))
    with pytest.raises(ConfigError, match='no distillers'):
        build_model(config, saved.protocol)
