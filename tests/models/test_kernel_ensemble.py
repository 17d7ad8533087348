import cv2
import numpy as np
import pytest
import torch
import torch.nn.functional as F
from scipy.stats import spearmanr

from benchmarks.leakage import factors, likeness, recover_by_pairing
from sar_mm.datasets.synthetic.simulator import CLASSES, simulate
from sar_mm.datasets.transforms import CentreCrop
from sar_mm.errors import ConfigError, DataError
from sar_mm.models.filters.ranks import log_amplitude_from_ranks, valid_pixels
from sar_mm.models.filters.texture import Texture
from sar_mm.models.kernel_ensemble import KernelEnsemble
from sar_mm.models.kernel_ensemble.decision import penalty_factors
from sar_mm.models.kernel_ensemble.regression import class_similarity, solve
from sar_mm.models.readouts import KernelRidge
from sar_mm.models.readouts.fourier import RandomFourier
from sar_mm.models.readouts.sums import RidgeSums

WIDTHS = (512, 256, 512)


def pictures(name, count, seed=0, side=128):
    rng = np.random.default_rng([seed, CLASSES.index(name)])
    centre = complex(side / 2, side / 2)
    return [simulate(rng, side, [(name, centre)])[0].round() for _ in range(count)]


def batch(images):
    crop = CentreCrop(384, fill=-1)
    crops = [crop(dict(img=np.float32(image)))['img'] for image in images]
    return torch.from_numpy(np.stack(crops))[:, None]


def taught(lesson, previous=None):
    """``lesson`` holds the images of each class index."""
    known = previous.num_classes if previous else 0
    model = KernelEnsemble([known, max(max(lesson) + 1 - known, 0)], WIDTHS)
    if previous:
        model.inherit(previous.weights())
        model.memory = previous.memory
    model.learn((model.embed(batch(x)), torch.full((len(x),), y)) for y, x in lesson.items())
    return model


@pytest.fixture(scope='module')
def model():
    return taught({label: pictures(name, 30) for label, name in enumerate(CLASSES[:3])})


def blobs(counts, width=32, seed=0):
    generator = torch.Generator().manual_seed(seed)
    labels = torch.arange(len(counts)).repeat_interleave(torch.tensor(counts))
    centres = torch.randn(len(counts), width, generator=generator)
    noise = 2 * torch.randn(len(labels), width, generator=generator)
    return F.normalize(centres[labels] + noise), labels


def test_sums_can_be_added_subtracted_and_regrouped():
    features, labels = blobs([20, 30, 10])
    first, second = (
        RidgeSums.of(features[:35], labels[:35], 2),
        RidgeSums.of(features[35:], labels[35:], 3),
    )

    def ridge(rows, targets):
        return torch.linalg.solve(rows.T @ rows + 0.1 * torch.eye(32), rows.T @ targets.float()).T

    both = RidgeSums.from_dict((first + second).to_dict())
    close = dict(atol=1e-4, rtol=0)
    torch.testing.assert_close(both.solve(0.1), ridge(features, F.one_hot(labels)), **close)
    expected = ridge(features[:35], F.one_hot(labels[:35], 3))
    torch.testing.assert_close((both - second).solve(0.1), expected, **close)
    expected = ridge(features, (labels != 1)[:, None])
    torch.testing.assert_close(both.regrouped([0, None, 0], 1).solve(0.1), expected, **close)
    with pytest.raises(DataError, match='not the data that was learned'):
        (first - second).solve(0.1)


def test_figures_from_sums_agree_with_leaving_each_example_out():
    features, labels = blobs([60, 60, 60])
    targets, sums = F.one_hot(labels).float(), RidgeSums.of(features, labels, 3)
    others = [torch.arange(len(labels)) != index for index in range(len(labels))]
    scores = torch.stack(
        [
            RidgeSums.of(features[rest], labels[rest], 3).solve(0.5) @ features[~rest][0]
            for rest in others
        ]
    )
    solution = solve(sums, 0.5)
    assert solution.error == pytest.approx(
        (scores - targets).square().sum(1).mean().item(), rel=0.03
    )
    torch.testing.assert_close(solution.mean_scores, targets.T @ scores / 60, atol=0.01, rtol=0)
    pairs = (features[:60] @ features[:60].T)[~torch.eye(60, dtype=torch.bool)]
    assert class_similarity(sums, 0)[0] == pytest.approx(pairs.mean().item(), abs=1e-3)


def test_the_texture_penalty_grows_with_the_share_of_chips_in_diffuse_classes():
    # Thirty equal chips are a rigid class, and ten with nothing in common a diffuse one.
    rows = torch.eye(11)[[0] * 30 + list(range(1, 11))]
    labels = torch.tensor([0] * 30 + [1] * 10)
    for count, expected in (30, 1), (40, 1 + 5 / 4):
        sums = RidgeSums.of(rows[:count], labels[:count], 2)
        assert penalty_factors([sums] * 3) == pytest.approx((1, 1, expected))


def test_random_features_approximate_a_gaussian_kernel():
    points = 0.7 * blobs([10, 10])[0]
    rows = RandomFourier(32, 8192)(points)
    exact = (-torch.cdist(points, points).square()).exp()
    torch.testing.assert_close(rows @ rows.T, exact, atol=0.05, rtol=0)


def test_the_mirrored_texture_is_that_of_the_mirror_image():
    views, texture = torch.rand(2, 1, 96, 96), Texture(96)
    torch.testing.assert_close(
        texture(views)[:, 1], texture(views.flip(3))[:, 0], atol=1e-3, rtol=0
    )


def test_ranks_keep_order_and_ties_and_recover_contrast():
    rng, peaks = np.random.default_rng(0), []
    for contrast in (2, 30):
        chip = rng.rayleigh(20, (96, 96))
        chip[40:56, 40:56] *= contrast
        chip = torch.tensor(chip).round().float()[None, None]
        logs = log_amplitude_from_ranks(chip, valid_pixels(chip))
        assert spearmanr(chip.flatten(), logs.flatten()).statistic == pytest.approx(1)
        peaks.append(logs[..., 40:56, 40:56].median() - logs.median())
    assert peaks[1] > 2 * peaks[0]


@pytest.mark.parametrize(
    'form',
    [np.square, np.sqrt, lambda x: 20 * np.log10(x + 0.5) + 30, lambda x: 1e-6 * x],
    ids=['power', 'gamma', 'decibels', 'gain'],
)
def test_the_grey_scale_changes_nothing(form, model):
    images = [image for name in CLASSES for image in pictures(name, 2, seed=1)]
    images[0][:50] = 0
    plain, other = (model.classify_chips(batch(x)) for x in (images, map(form, images)))
    torch.testing.assert_close(other, plain, atol=1e-4, rtol=0)


def test_the_value_of_nodata_does_not_matter(model):
    images = [pictures('ship', 1, seed=1)[0] for _ in range(3)]
    for image, fill in zip(images, (0, 0.5, 20.5), strict=True):
        image[:35] = fill
    embeddings = model.classify_chips(batch(images)).embeddings
    assert F.cosine_similarity(embeddings[:1], embeddings[1:]).min() > 0.999


def test_a_chips_size_cannot_tell_its_class(model):
    images = [image for name in CLASSES for image in pictures(name, 2, seed=1, side=192)]
    whole = model.classify_chips(batch(images))
    for margin in (32, 48):
        cut = model.classify_chips(batch([x[margin:-margin, margin:-margin] for x in images]))
        torch.testing.assert_close(cut.probabilities, whole.probabilities, atol=0.01, rtol=0)


def test_targets_five_times_larger_are_learned_beside_small_ones(model):
    def large(name, count, seed):
        return [cv2.resize(x, None, fx=5, fy=5) for x in pictures(name, count, seed, side=80)]

    extended = taught({3 + n: large(name, 15, 2) for n, name in enumerate(CLASSES)}, model)
    small = [image for name in CLASSES[:3] for image in pictures(name, 5, seed=3)]
    images = small + [image for name in CLASSES for image in large(name, 5, 3)]
    labels = extended.classify_chips(batch(images)).probabilities.argmax(1)
    assert (labels == torch.arange(7).repeat_interleave(5)).float().mean() >= 0.9


@pytest.mark.parametrize('count', [1, 5, 10])
def test_a_small_varied_class_does_not_switch_unknown_off(count, model):
    rng = np.random.default_rng(count)

    def blotches(width):
        smooth = cv2.GaussianBlur(rng.normal(size=(128, 128)), (0, 0), width)
        return rng.rayleigh(np.exp(smooth / smooth.std()))

    extended = taught({3: [blotches(width) for width in rng.uniform(2, 6, count)]}, model)
    blank = [np.zeros((128, 128)), np.full((50, 70), 9), rng.rayleigh(1, (128, 128))]
    found = extended.classify_chips(batch(blank + pictures('airplane', 10)))
    assert (found.familiarity[:3] < 0).all() and found.probabilities[:3].max() < 0.2
    assert (found.familiarity[3:] < 0).sum() >= 8 and found.probabilities[3:].sum() < 4
    known = extended.classify_chips(batch(pictures('ship', 10, seed=1)))
    assert known.probabilities[:, 0].median() > 0.9


def test_wrong_labels_are_reported_and_their_harm_is_estimated(model):
    right = taught({3: pictures('airplane', 20), 1: pictures('bridge', 10, seed=4)}, model)
    assert right.lookalikes() == []
    assert min(right.estimate_accuracy()[:3]) > min(model.estimate_accuracy()) - 3
    for label in (1, 3):
        wrong = taught({label: pictures('ship', 30, seed=4)}, model)
        (found,) = wrong.lookalikes()
        assert (found.taught, found.known, found.total) == (label, 0, 30)
        assert 'look like the known class ship' in found.describe(CLASSES)
        labels = wrong.classify_chips(batch(pictures('ship', 30, seed=5))).probabilities.argmax(1)
        assert wrong.estimate_accuracy()[0] == pytest.approx(
            100 * np.mean(labels.numpy() == 0), abs=25
        )


def test_pairing_sines_and_cosines_no_longer_separates_a_lessons_chips():
    images, labels = pictures('airplane', 5), torch.zeros(5, dtype=torch.long)
    model = KernelEnsemble([1], WIDTHS)
    # The released readout shows that the recovery works where there are pairs.
    features = model.features(batch(images)).upright[:, 0]
    paired = KernelRidge(features.shape[1], 512, num_classes=1)._hidden(features)
    assert likeness(recover_by_pairing(factors(paired.T @ paired, 5)), paired).min() > 0.997

    model.learn([(model.embed(batch(pictures('ship', 5))), labels)])
    before, rows = model.memory['sums'], model.embed(batch(images))
    model.learn([(rows, labels)])
    for first, second, own in zip(before, model.memory['sums'], rows, strict=True):
        difference = (RidgeSums.from_dict(second) - RidgeSums.from_dict(first)).gram()
        found = likeness(recover_by_pairing(factors(difference, 5)), own)
        # Any mixture of the rows resembles them, since the chips resemble each other.
        assert found.max() < 0.99


def test_autocast_changes_nothing_and_saliency_has_gradients(model):
    inputs = batch(pictures('ship', 2, seed=1))
    with torch.autocast('cpu', torch.bfloat16):
        found = model.classify_chips(inputs)
    torch.testing.assert_close(found, model.classify_chips(inputs), atol=0, rtol=0)
    (gradient,) = torch.autograd.grad(
        model.class_logits(inputs.requires_grad_())[:, 0].sum(), inputs
    )
    heat = (gradient * inputs).abs()
    assert heat[..., 168:216, 168:216].sum() > 0.5 * heat.sum() > 0


def test_another_crop_is_refused(model):
    with pytest.raises(ConfigError, match='size=384'):
        model.classify_chips(torch.ones(1, 1, 96, 96))


def fixed_chips():
    """A small and a large bar on speckle, from a generator that NumPy never changes."""
    chips = np.random.RandomState(0).rayleigh(10, (2, 256, 256))
    chips[0, 120:134, 110:146] *= 8
    chips[1, 100:150, 40:220] *= 8
    return chips.round()


def test_the_features_are_those_that_saved_models_were_taught_with():
    """If this fails, every saved model's sums have lost their meaning: register a new type."""
    rows = KernelEnsemble([1], WIDTHS).embed(batch(fixed_chips()))
    expected = [
        [0.0212, 0.0039, -0.0242, 0.0589, -0.0284, -0.0455],
        [0.0853, 0.0823, -0.0329, 0.0779, 0.0843, -0.0876],
        [-0.0512, -0.0599, -0.0606, 0.0322, 0.0356, 0.047],
    ]
    found = torch.stack([own[:, :3].flatten() for own in rows])
    torch.testing.assert_close(found, torch.tensor(expected), atol=5e-4, rtol=0)
