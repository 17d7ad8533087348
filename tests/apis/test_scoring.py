import shutil

import pytest
from PIL import Image

import sar_mm
from sar_mm.apis.scoring import format_scores
from sar_mm.datasets.layouts import MSAR
from sar_mm.errors import DataError
from tests.test_checkpoint import RELEASED


@pytest.mark.parametrize(('folder', 'split', 'images'), [('.', 'test', 10), ('train', 'all', 26)])
def test_evaluate_says_which_images_it_scored(chips, folder, split, images):
    scores = sar_mm.evaluate(RELEASED / 'classifier-v1.pth', chips / folder)
    assert (scores['split'], scores['images']) == (split, images)
    assert ('too high' in format_scores(scores)) == (split == 'all')


def test_an_image_that_was_resized_after_labelling_is_not_scored(scenes, tmp_path):
    data = shutil.copytree(scenes, tmp_path / 'MSAR')
    path = next(s.path for s in MSAR().read(data, 'test').samples if 'ship' in s.names)
    Image.open(path).resize((256, 256)).save(path)
    with pytest.raises(DataError, match=f'{path.name}: the image is 256 x 256 px, but'):
        sar_mm.evaluate(RELEASED / 'detector-v1.pth', data)
