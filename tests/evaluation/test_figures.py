from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial import KDTree
from torch import nn

from sar_mm.evaluation import figures
from sar_mm.evaluation.page import LARGEST_MATRIX, Run, render
from sar_mm.evaluation.saliency import GRAD_CAM, GRADIENT, saliency


def test_a_missing_score_is_a_gap_and_every_score_is_in_view():
    (axes,) = figures.score_chart([{2: None, 3: 99.5, 4: 100.0}], 'top-1').axes
    np.testing.assert_equal(axes.lines[0].get_xydata(), [[2, np.nan], [3, 99.5], [4, 100]])
    assert axes.get_ylim() == (95, 100)


def test_names_are_not_read_as_formulae():
    figure = figures.distance_chart(np.ones((5, 2, 2)), ['$\\nonsense', 'b$'])
    assert b'$\\nonsense' in figures.encoded(figure, 'svg')


def test_tsne_keeps_clusters_together():
    labels = np.arange(45) % 3
    features = np.eye(8)[labels] + np.random.default_rng(0).normal(0, 0.05, (45, 8))
    points = figures.embed(features)
    assert (labels[KDTree(points).query(points, 2)[1][:, 1]] == labels).all()
    assert figures.embed(np.ones((20, 8))) is None


def test_many_classes_get_a_list_of_confusions():
    counts = 9 * np.eye(LARGEST_MATRIX + 1, dtype=int)
    counts[3, 7] = 2
    names = [f'c{index}' for index in range(len(counts))]
    page = render([Run('run', None, names, confusion=counts)])
    assert '<tbody><tr><th>c3</th><td>c7</td><td>2</td></tr></tbody>' in page


@pytest.mark.parametrize(('pool', 'method'), [(torch.mean, GRAD_CAM), (torch.amax, GRADIENT)])
def test_saliency_lies_on_the_evidence_for_the_class(pool, method):
    # The first class is bright pixels, and the second is dark ones.
    backbone = nn.Sequential(nn.Conv2d(1, 2, 1, bias=False), nn.ReLU())
    backbone[0].weight.data = torch.tensor([1.0, -1]).view(2, 1, 1, 1)
    model = SimpleNamespace(
        modules=backbone.modules,
        sees_whole_chip=True,
        class_logits=lambda inputs: pool(backbone(inputs), (2, 3)),
        classify_chips=lambda inputs: SimpleNamespace(embeddings=model.class_logits(inputs)),
    )
    chips = torch.zeros(2, 1, 40, 40)
    chips[..., 10, 30], chips[..., 25, 8] = 1, -1
    name, heat = saliency(model, chips, torch.tensor([0, 1]))
    assert name == method
    assert (heat == 1).nonzero().tolist() == [[0, 10, 30], [1, 25, 8]]
    assert heat[0, 25, 8] == heat[1, 10, 30] == 0
