import errno

import pytest

from sar_mm.files import atomic_write, write_json


def test_a_replaced_file_keeps_its_permissions(tmp_path):
    path = tmp_path / 'found.json'
    path.touch(0o600)
    write_json(path, [])
    assert (path.read_text(), path.stat().st_mode & 0o777) == ('[]\n', 0o600)


def test_a_full_disk_names_the_file(tmp_path):
    with pytest.raises(OSError, match=r'space.*model\.pth'), atomic_write(tmp_path / 'model.pth'):
        raise OSError(errno.ENOSPC, 'No space left on device')
