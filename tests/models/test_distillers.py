import math
from dataclasses import replace

import pytest
import torch

from sar_mm.models import ChipOutputs, DenseOutputs
from sar_mm.models import distillers as d

DENSE = [
    d.HFKR(),
    d.ElasticResponse(),
    d.KLResponse(),
    d.TopBoxes(5),
    d.PairDistances(),
    d.FeatureMaps('towers', 'smooth-l1'),
    *(d.OldScores(match) for match in ('logits', 'scores', 'softened')),
]


def dense(seed, classes=2, images=2):
    torch.manual_seed(seed)
    corners = 64 * torch.cartesian_prod(torch.arange(8.0), torch.arange(8.0))
    return DenseOutputs(
        features=[torch.randn(images, 4, 8, 8)],
        towers=[torch.randn(images, 4, 8, 8)],
        logits=torch.randn(images, 64, classes) - 4,
        box_logits=torch.randn(images, 64, 4, 17),
        anchors=torch.cat([corners, corners + 8], 1),
        strides=torch.full((64,), 8.0),
    )


@pytest.mark.parametrize('distiller', DENSE, ids=lambda distiller: type(distiller).__name__)
def test_a_faithful_student_costs_nothing_whatever_its_new_outputs(distiller):
    teacher = dense(0)
    faithful = replace(teacher, logits=torch.cat([teacher.logits, torch.randn(2, 64, 3)], -1))
    assert all(abs(loss) < 1e-5 for loss in distiller(faithful, teacher).values())
    assert all(loss > 1e-6 for loss in distiller(dense(1, 5), teacher).values())


def test_erd_by_hand():
    teacher = dense(0, images=1)
    teacher.logits.fill_(-5)[0, 7] = torch.tensor([2.0, 0.0])
    teacher.box_logits.zero_()[0, 9, :, 0] = 10 * math.log(16)
    student = replace(teacher, logits=torch.zeros(1, 64, 3), box_logits=torch.zeros(1, 64, 4, 17))
    losses = d.ElasticResponse()(student, teacher)
    # Twice the mean of (0 - 2)² and (0 - 0)².
    assert losses['cls'].item() == pytest.approx(4)
    # At T = 10 the teacher gives the first bin one half, and each other bin 1/32.
    divergence = 0.5 * math.log(17 / 2) + 0.5 * math.log(17 / 32)
    assert losses['box'].item() == pytest.approx(2 * 0.25 * 0.5 * 100 / 17 * divergence, rel=1e-4)


def test_the_papers_kl_cannot_see_targets_fade_into_background():
    teacher = dense(0)
    faded = replace(teacher, logits=teacher.logits - 10)
    assert d.KLResponse()(faded, teacher)['cls'] == pytest.approx(0, abs=1e-5)
    assert d.ElasticResponse()(faded, teacher)['cls'] == pytest.approx(200)


def test_chip_distillers_by_hand():
    vectors = torch.tensor([[1.0, 0], [0, 1], [0.6, 0.8], [-1, 0]])
    teacher = ChipOutputs(
        torch.tensor([[0.0, 1], [0, 1]]), torch.tensor([[2 * math.log(3), 0]] * 2), vectors[:2]
    )
    student = ChipOutputs(
        torch.tensor([[2.0, 0], [0, 3]]), torch.zeros(2, 4), vectors, torch.tensor([0, 2])
    )
    divergence = 0.75 * math.log(1.5) + 0.25 * math.log(0.5)
    assert d.OldLogits(balance=0.5)(student, teacher)['kl'].item() == pytest.approx(
        divergence / 2**0.5, rel=1e-5
    )
    assert d.FeatureDirection(5)(student, teacher)['cosine'].item() == pytest.approx(2.5)
    # Only the first chip is old: 0.5 - 1 + 0.6 for one new class, and nothing for the other.
    assert d.Separation()(student, teacher)['margin'].item() == pytest.approx(0.05)
    assert d.Separation()(replace(student, labels=torch.tensor([2, 3])), teacher)['margin'] == 0
