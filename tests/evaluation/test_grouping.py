import numpy as np
import pytest

from sar_mm.evaluation import grouping
from sar_mm.evaluation.grouping import group_unknown


def blobs(sizes, seed=0):
    random = np.random.default_rng(seed)
    types = random.permutation(np.repeat(np.arange(len(sizes)), sizes))
    centres = random.normal(size=(len(sizes), 100))
    return 3 + centres[types] + 0.5 * random.normal(size=(len(types), 100)), types


def purity(groups, types):
    return sum(np.bincount(types[groups == group]).max() for group in set(groups)) / len(types)


@pytest.mark.parametrize('sizes', [(3, 3), (60, 20, 10), (500, 300, 100)])
def test_groups_are_pure_and_numbered_by_size(sizes, monkeypatch):
    monkeypatch.setattr(grouping, 'MAX_CLUSTERED', 200)
    embeddings, types = blobs(sizes)
    groups = group_unknown(embeddings)
    counts = np.bincount(groups)[1:].tolist()
    assert purity(groups, types) == 1
    assert counts == sorted(counts, reverse=True)
    assert len(counts) <= max(len(sizes), len(types) // 10)
    assert (group_unknown(embeddings) == groups).all()


def test_many_types_fill_no_more_than_the_limit():
    embeddings, types = blobs([8] * 40)
    groups = group_unknown(embeddings)
    assert groups.max() == 25
    assert purity(groups, types) == pytest.approx(25 / 40, abs=0.05)


@pytest.mark.parametrize('shape', [(0, 5), (1, 5), (2, 5), (4, 0), (30, 5)])
def test_targets_that_cannot_be_told_apart_are_one_group(shape):
    assert group_unknown(np.ones(shape)).tolist() == [1] * shape[0]
