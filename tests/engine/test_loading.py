import numpy as np
import pytest
import torch
from mmengine.dataset import DefaultSampler, InfiniteSampler
from torch.utils.data import DataLoader

from sar_mm.engine.loading import loader_settings, seeded_loader


class Noisy:
    def __len__(self):
        return 7

    def __getitem__(self, index):
        return index, np.random.rand(), torch.rand(()).item()


def batches(sampler, start=0, count=9, **options):
    data = Noisy()
    plain = DataLoader(data, 3, sampler=sampler(data, seed=0), collate_fn=list, **options)
    loader, drawn = seeded_loader(plain, (0,)), []
    loader.batch_sampler.start = start
    while len(drawn) < count - start:
        drawn += list(loader)
    return drawn


@pytest.mark.parametrize('sampler', [DefaultSampler, InfiniteSampler])
def test_a_batch_depends_only_on_its_iteration(sampler):
    whole = batches(sampler)
    for start in range(1, 9):
        assert batches(sampler, start) == whole[start:]
    assert batches(sampler, 4, num_workers=1, persistent_workers=True) == whole[4:]
    samples = [sample for batch in whole for sample in batch]
    epochs = [[sample[0] for sample in samples[start : start + 7]] for start in (0, 7)]
    assert epochs[0] != epochs[1] and sorted(epochs[0]) == sorted(epochs[1]) == list(range(7))
    assert len({sample[1] for sample in samples}) == len(samples)


def test_a_gpu_gets_workers_and_pinned_memory(monkeypatch):
    def chosen(device, **given):
        settings = loader_settings(given, torch.device(device), shuffle=True)
        return settings['num_workers'], settings['persistent_workers'], settings['pin_memory']

    monkeypatch.setattr('os.cpu_count', lambda: 16)
    assert chosen('cuda') == (4, True, True)
    assert chosen('cuda', num_workers=0, persistent_workers=True, pin_memory=False) == (0, 0, 0)
    assert chosen('cpu') == (0, False, False)
