import platform
import resource
from pathlib import Path

import pytest
import torch

import sar_mm
from sar_mm.allocator import all_freed_memory_kept, keep_freed_memory
from sar_mm.apis.scripts import plain_errors
from tests import tiny

SIZE = 512 << 20


def resident_bytes():
    return int(Path('/proc/self/statm').read_text().split()[1]) * resource.getpagesize()


@pytest.mark.skipif(platform.libc_ver()[0] != 'glibc', reason='other allocators are left alone')
def test_a_large_tensors_memory_is_kept_until_the_end_even_of_a_failed_run():
    keep_freed_memory()
    with pytest.raises(KeyboardInterrupt), all_freed_memory_kept():
        tensor = torch.ones(SIZE, dtype=torch.uint8)
        held = resident_bytes()
        del tensor
        assert resident_bytes() > held - SIZE / 2
        raise KeyboardInterrupt
    assert resident_bytes() < held - SIZE / 2


def test_a_caller_keeps_its_own_allocator(chips, tmp_path, monkeypatch):
    calls = []
    monkeypatch.setattr('sar_mm.allocator._tuned', False)
    monkeypatch.setattr('sar_mm.allocator._call_glibc', lambda *call: calls.append(call))
    tiny.train_classifier(tiny.BIC, chips, tmp_path, stop_after=1)
    sar_mm.predict(tmp_path / 'model.pth', chips / 'test/ship')
    assert not calls
    with plain_errors():
        assert calls
