import numpy as np
import pytest

from sar_mm.errors import DataError
from sar_mm.imagery import find_images, read_amplitude
from sar_mm.imagery.discovery import walk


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


def tree(root, files, links):
    for name in (*files, *links):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    for name in files:
        (root / name).write_text('x')
    for name, target in links.items():
        (root / name).symlink_to(target)


def walked(folder):
    return [path.relative_to(folder).as_posix() for path in walk(folder)]


def test_folders_that_link_to_each_other_or_upwards_give_each_file_once(tmp_path):
    names = [f'{name}/{name}.png' for name in 'ABCDEFG']
    links = {f'data/{a}/to-{b}': f'../{b}' for a in 'ABCDEFG' for b in 'ABCDEFG'}
    links |= {'data/A/up': '../..', 'data/B/root': '/', 'data/0': 'G', 'data/A/loop': 'loop'}
    links['data/A/copy.png'] = '../B/B.png'
    tree(tmp_path, ['outside.png', 'other/x.png', *(f'data/{name}' for name in names)], links)
    assert [name for name in walked(tmp_path / 'data') if name != 'A/loop'] == names


def test_deliberate_links_to_folders_and_images_elsewhere_are_followed(tmp_path):
    links = {'data/A': '../store/A', 'data/B': '../store/B', 'data/C/c.png': '../../store/c.png'}
    links |= {'store/A/sibling': '../B', 'store/A/up': '..', 'data/D': '.cache/D'}
    tree(tmp_path, ['store/A/a.png', 'store/B/b.png', 'store/c.png', 'data/.cache/D/d.png'], links)
    assert walked(tmp_path / 'data') == ['A/a.png', 'B/b.png', 'C/c.png', 'D/d.png']


def test_a_split_made_of_links_into_the_same_tree_is_kept(tmp_path):
    links = {'train/A': '../all/A', 'test/B/b.png': '../../all/B/b.png'}
    tree(tmp_path, ['all/A/a.png', 'all/B/b.png'], links)
    assert walked(tmp_path) == ['all/A/a.png', 'all/B/b.png', 'test/B/b.png', 'train/A/a.png']
    assert len(find_images([tmp_path])) == 2


def test_images_that_cannot_be_read_are_listed_so_that_they_are_named(tmp_path, write_phoenix):
    tree(tmp_path, ['a.ntf', 'b.jp2', 'c.h5', 'quicklook.png', 'README', 'a.ntf.aux.xml'], {})
    write_phoenix(np.ones((2, 2)), 'HB06158')
    found = [path.name for path in find_images([tmp_path])]
    assert found == ['HB06158', 'a.ntf', 'b.jp2', 'c.h5', 'quicklook.png']
    with pytest.raises(DataError, match=r'c\.h5: it is not a TIFF'):
        read_amplitude(tmp_path / 'c.h5')
