import numpy as np
import pytest
import torch
import torch.nn.functional as F
from sklearn.kernel_ridge import KernelRidge as ExactKernelRidge
from sklearn.linear_model import Ridge

from sar_mm.models.readouts import KernelRidge, Mahalanobis, NearestMean, RidgeHead
from sar_mm.models.readouts.kernel import CLASS_WEIGHT, random_signs
from sar_mm.models.readouts.ridge import validation_errors

COARSE = dict(channels=5, width=64, share=0.25)


def blobs(counts, width=12, spread=0.15, seed=0):
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    centres = 0.2 * torch.randn(8, width, generator=torch.Generator().manual_seed(99))
    noise = torch.randn(len(labels), width, generator=torch.Generator().manual_seed(seed))
    return centres[labels] + spread * noise, labels


def learned(kind, features, labels, sizes, **options):
    """A readout that has seen the classes in phases, each time rebuilt as a new phase would."""
    statistics, start = {}, 0
    for size in sizes:
        torch.manual_seed(0)
        readout = kind(in_channels=features.shape[-1], num_classes=start + size, **options)
        now = (labels >= start) & (labels < start + size)
        statistics, start = readout.learn(features[now], labels[now], statistics), start + size
    return readout, statistics


@pytest.mark.parametrize(
    ('kind', 'options'),
    [
        (RidgeHead, dict(penalty=0.5)),
        (RidgeHead, dict(penalty=0.5, projection=300, cosine=True)),
        (KernelRidge, dict(width=256, calibrate=False)),
        (KernelRidge, dict(width=256, calibrate=False, coarse=COARSE)),
        (NearestMean, dict(projection=50)),
        (Mahalanobis, {}),
    ],
)
def test_the_incremental_solution_equals_the_joint_one(kind, options):
    features, labels = blobs([31, 20, 1, 17, 5])
    joint, stepwise = (learned(kind, features, labels, s, **options)[0] for s in ([5], [2, 1, 2]))
    probes = blobs([4] * 5, seed=1)[0]
    torch.testing.assert_close(stepwise(probes), joint(probes), atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize('projection', [None, 300])
def test_ridge_agrees_with_scikit_learn(projection):
    features, labels = blobs([31, 20, 17])
    head, _ = learned(RidgeHead, features, labels, [2, 1], penalty=0.5, projection=projection)
    hidden = head.project(features).double()
    expected = Ridge(0.5, fit_intercept=False).fit(hidden, F.one_hot(labels)).predict(hidden)
    np.testing.assert_allclose(head(features), expected, atol=1e-4)


@pytest.mark.parametrize('width', [5, 80])
def test_one_decomposition_gives_the_error_of_each_separate_solve(width):
    hidden, labels = blobs([25, 25], width)
    order = torch.randperm(50, generator=torch.Generator().manual_seed(0))
    hidden, targets = hidden[order].double().numpy(), F.one_hot(labels)[order].numpy()
    penalties = [1e-3, 1.0, 100.0]
    solved = [Ridge(p, fit_intercept=False).fit(hidden[:40], targets[:40]) for p in penalties]
    expected = [np.mean((ridge.predict(hidden[40:]) - targets[40:]) ** 2) for ridge in solved]
    errors = validation_errors(
        torch.tensor(hidden), torch.tensor(targets), 40, torch.tensor(penalties)
    )
    np.testing.assert_allclose(errors, expected, rtol=1e-5)


def test_random_features_approach_the_exact_balanced_kernel_solution():
    features, labels = blobs([30, 5, 12], width=64, spread=0.05)
    head, _ = learned(KernelRidge, features, labels, [3], width=2048, penalty=1.0, calibrate=False)
    weights = CLASS_WEIGHT / labels.bincount()[labels]
    exact = ExactKernelRidge(1.0, kernel='rbf', gamma=1).fit(features, F.one_hot(labels), weights)
    probes = blobs([5] * 3, width=64, spread=0.05, seed=1)[0]
    np.testing.assert_allclose(head(probes), exact.predict(probes), atol=0.08)


def test_the_coarse_regression_is_solved_apart_and_takes_its_share():
    (features, labels), probes = blobs([31, 20, 17]), blobs([4] * 3, seed=1)[0]

    def scores(columns, **options):
        head, _ = learned(
            KernelRidge, features[:, columns], labels, [2, 1], calibrate=False, **options
        )
        return head(probes[:, columns])

    expected = 0.75 * scores(np.s_[:], width=256) + 0.25 * scores(np.s_[-5:], width=64)
    torch.testing.assert_close(scores(np.s_[:], width=256, coarse=COARSE), expected)


def test_near_duplicates_do_not_lower_a_class_s_gain():
    features, labels = blobs([40, 40])
    features[:40] = features[:4].repeat(10, 1)
    head, _ = learned(KernelRidge, features, labels, [2], width=256)
    assert head.gains[0] == head.gains[1]


def test_the_projection_never_changes_since_model_files_do_not_hold_it():
    assert random_signs(2, 8).tolist() == [
        [1, -1, 1, -1, 1, 1, -1, -1],
        [-1, -1, -1, -1, 1, -1, 1, -1],
    ]


def test_the_kernel_statistics_do_not_grow_with_the_chips():
    def size(counts):
        statistics = learned(KernelRidge, *blobs(counts), [2], width=64)[1]
        return sum(t.numel() for v in statistics.values() for t in (v if type(v) is list else [v]))

    assert size([3, 3]) == size([300, 300])


@pytest.mark.parametrize('coarse', [None, COARSE])
def test_scores_are_calibrated_and_few_known_targets_are_marked_unknown(coarse):
    options = dict(width=512, penalty=1.0, coarse=coarse)
    head, _ = learned(KernelRidge, *blobs([200] * 4, spread=0.22), [2, 1, 1], **options)
    features, labels = blobs([800] * 4, spread=0.22, seed=1)
    probabilities, familiarity = head.judge(features)
    scores, predicted = probabilities.max(1)
    near = (scores - 0.9).abs() < 0.05
    assert near.sum() > 100
    assert (predicted == labels)[near].float().mean() == pytest.approx(0.9, abs=0.06)
    assert (head.judge(features + 1)[1] < 0).float().mean() > 0.95
    assert 0.01 < (familiarity < 0).float().mean() < 0.1


@pytest.mark.parametrize('counts', [(20, 1), (1, 20), (20, 3)])
def test_a_handful_of_chips_in_one_phase_leaves_the_unknown_test_working(counts):
    statistics = {}
    for seed, count in enumerate(counts):
        head = KernelRidge(in_channels=12, num_classes=3, width=512)
        statistics = head.learn(*blobs([count] * 3, seed=seed), statistics)
    assert (head.judge(blobs([30] * 3, seed=9)[0] + 1)[1] < 0).all()
