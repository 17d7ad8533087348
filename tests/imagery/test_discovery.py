import pytest

from sar_mm.errors import DataError
from sar_mm.imagery import find_images


def test_folders_expand_to_their_images_once(tmp_path, write_phoenix, speckle):
    wanted = ['a.JPG', 'b.tiff', '子/c.png']
    for name in [*wanted, 'Thumbs.db', '._a.JPG', '__MACOSX/a.jpg', 'notes.txt', 'data.7z.001']:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text('x')
    (tmp_path / '子' / 'loop').symlink_to(tmp_path)
    expected = [write_phoenix(speckle), *(tmp_path / name for name in wanted)]
    assert find_images([tmp_path, str(tmp_path / 'a.JPG')]) == expected
    assert find_images([tmp_path / 'notes.txt']) == [tmp_path / 'notes.txt']


def test_a_path_that_gives_nothing_is_an_error(tmp_path):
    with pytest.raises(DataError, match='no such file'):
        find_images([tmp_path / 'typo'])
    with pytest.raises(DataError, match='holds no'):
        find_images([tmp_path])
