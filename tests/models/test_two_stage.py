import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torchvision.ops import batched_nms

from sar_mm.datasets.crops import CropSampler, Targets
from sar_mm.datasets.scene_crops import choose_reductions
from sar_mm.engine.muon import ConvMuon, orthogonalised
from sar_mm.models.readouts.sums import RidgeSums
from sar_mm.models.two_stage import ShallowResNet, geometry
from sar_mm.models.two_stage.box_classifier import BoxClassifier, solve
from sar_mm.models.two_stage.centres import centre_loss, read_peaks
from sar_mm.models.two_stage.network import Maps
from sar_mm.models.two_stage.pooling import STRIDES, PooledMaps
from sar_mm.models.two_stage.refiner import Refiner, cut_patches, moved, refiner_loss
from sar_mm.models.two_stage.teaching import fit_logistic
from sar_mm.polygons import overlaps, upright_corners


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)
    np.random.seed(0)


def random_shapes(count, rotated=True, extent=100):
    rest = [2.5 + torch.rand(count, 1), 0.5 * torch.randn(count, 2) * torch.tensor([1, rotated])]
    return torch.cat([extent * torch.rand(count, 2), *rest], 1)


@pytest.mark.parametrize('rotated', [True, False])
def test_iou_is_that_of_shapely(rotated):
    corners = geometry.corners_of(random_shapes(60, rotated))
    expected = overlaps(corners.numpy(), corners.numpy())
    assert (expected > 0.2).sum() > 100
    assert np.allclose(geometry.pairwise_iou(corners, corners), expected, atol=4e-3)


def test_a_shape_does_not_depend_on_the_order_of_its_corners():
    shapes = random_shapes(50)
    corners = geometry.corners_of(shapes)
    for order in corners, corners.roll(1, 1), corners.flip(1):
        assert torch.allclose(geometry.shapes_of(order), shapes, atol=2e-3)


def test_an_upright_label_matches_the_rotated_box_inside_it():
    rotated = geometry.corners_of(torch.tensor([[50, 50, 3, 0, 1.0]]))
    upright = torch.tensor(upright_corners(geometry.envelopes(rotated).numpy()))
    assert geometry.pairwise_iou(rotated, upright) < 0.3
    assert geometry.lenient_iou(rotated, upright) == pytest.approx(1)


def test_suppression_is_that_of_torchvision():
    corners = geometry.corners_of(random_shapes(150, False, 150))
    scores, labels = torch.rand(150), torch.randint(2, (150,))
    expected = batched_nms(geometry.envelopes(corners), scores, labels, 0.3)
    assert len(expected) < 130
    assert geometry.survivors(corners, scores, labels, 0.3).tolist() == expected.tolist()


def test_the_loss_leads_to_outputs_that_decode_to_the_targets():
    shapes = torch.tensor([[13, 50, 1.7, 0.1, 0], [40, 22, 3, -0.3, 0.5], [52, 52, 2.5, 0, 0]])
    ignored, images = torch.tensor([False, False, True]), torch.zeros(3, dtype=torch.long)
    outputs = torch.zeros(1, 6, 16, 16, requires_grad=True)
    optimiser = torch.optim.Adam([outputs], 0.1)
    for step in range(200):
        optimiser.zero_grad()
        sum(centre_loss(outputs, shapes, images, ignored, True).values()).backward()
        optimiser.param_groups[0]['lr'] = 0.1 * (1 - step / 200)
        optimiser.step()
    assert outputs[0, 0, 13, 13] == 0
    found, scores = read_peaks(outputs[0].detach(), True, 0.6, 10)
    found = found[geometry.survivors(geometry.corners_of(found), scores, 0 * scores, 0.5)]
    assert torch.allclose(found[found[:, 0].argsort()], shapes[:2], atol=0.1)


@pytest.mark.parametrize('rotated', [True, False])
def test_a_crop_keeps_its_boxes_on_the_pixels(rotated):
    image = np.zeros((150, 220), np.float32)
    image[60:72, 90:120] = 1
    targets = Targets(upright_corners(np.array([90.0, 60, 120, 72])), np.zeros(1, bool))
    sampler = CropSampler(lambda _: image, [targets], 96, rotated, 1.5, 0, 0, 0)
    for _ in range(30):
        crop, (corners, *_) = sampler.draw()
        centre = [(crop * (axis + 0.5)).sum() / crop.sum() for axis in np.indices(crop.shape)[::-1]]
        assert np.allclose(corners[0].mean(0), centre, atol=0.3)
        area = geometry.shapes_of(torch.tensor(corners))[0, 2].mul(2).exp()
        assert area == pytest.approx(crop.sum(), rel=0.06)


@pytest.mark.parametrize(
    ('shortest', 'longest', 'expected'),
    [(5, 40, (1,)), (5, 300, (1, 3)), (60, 150, (3,)), (5, 1500, (1, 3, 9, 27)), (900, 999, (27,))],
)
def test_levels_span_the_sizes_of_the_targets(shortest, longest, expected):
    assert choose_reductions(np.geomspace(shortest, longest, 200)) == expected


def test_the_banded_stem_equals_the_plain_one():
    trunk, images = ShallowResNet(name='resnet18').eval(), torch.randn(1, 1, 96, 1024)
    expected = trunk.net(images)
    for layout in torch.contiguous_format, torch.channels_last:
        found = trunk.to(memory_format=layout)(images)
        assert all(map(torch.allclose, found, expected, [1e-4] * 3, [1e-4] * 3))


def test_calibration_approaches_plain_logistic_regression():
    logits = 2 * torch.randn(4000, 1)
    outcomes = torch.bernoulli((1.8 * logits[:, 0] - 0.7).sigmoid())
    inputs = torch.cat([logits, torch.ones_like(logits)], 1)
    plain = LogisticRegression(C=1e6).fit(logits, outcomes)
    fitted = fit_logistic(inputs, outcomes, torch.tensor([1.0, 0]))
    assert np.allclose(fitted, [plain.coef_[0, 0], plain.intercept_[0]], atol=0.03)


def test_muon_evens_out_an_update_and_fits_a_convolution():
    values = torch.linalg.svdvals(
        orthogonalised(torch.randn(2, 32, 90) * torch.rand(2, 32, 1).add(0.1))
    )
    assert 0.5 < values.min() <= values.max() < 1.4
    teacher, student = (torch.nn.Conv2d(32, 32, 1) for _ in range(2))
    inputs, optimiser = torch.randn(8, 32, 4, 4), ConvMuon(student.parameters(), 0.02, 0)
    losses = []
    for _ in range(60):
        optimiser.zero_grad()
        losses.append((student(inputs) - teacher(inputs).detach()).square().mean())
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] / 30


def test_muon_updates_kernels_together_as_it_does_alone_and_the_rest_as_adamw_does():
    shapes = (32, 32, 3, 3), (32, 32, 3, 3), (32,), (6, 32)
    together = [torch.randn(shape) for shape in shapes]
    alone = [parameter.clone() for parameter in together]
    optimisers = [ConvMuon([dict(params=p) for p in together], 0.1)]
    optimisers += [ConvMuon([kernel], 0.1) for kernel in alone[:2]]
    for parameter, decay in zip(alone[2:], (0, 0.05), strict=True):
        optimisers.append(torch.optim.AdamW([parameter], 0.1, (0.9, 0.99), weight_decay=decay))
    for _ in range(3):
        for scale, pair in zip((1, 100, 1, 1), zip(together, alone, strict=True), strict=True):
            pair[0].grad = pair[1].grad = scale * torch.randn_like(pair[0])
        for optimiser in optimisers:
            optimiser.step()
    torch.testing.assert_close(together, alone, atol=5e-3, rtol=0)


def test_a_patch_lies_along_its_box():
    image = torch.zeros(1, 1, 90, 140)
    image[..., 20:68, 100:116] = 1
    image[..., 20:26, 100:116] = 2
    box = torch.tensor(upright_corners(np.array([100.0, 20, 116, 68]))).float()
    patch = cut_patches(image, geometry.shapes_of(box))[0, 0].round()
    # The patch spans 84 by 36 pixels, and starts at the box's upper end.
    assert patch[32].nonzero()[[0, -1], 0].tolist() == [14, 49]
    assert patch[:, 32].nonzero()[[0, -1], 0].tolist() == [18, 45]
    assert patch[32, 15] == 2


def test_a_correction_is_given_along_and_across_the_box():
    box = torch.tensor(upright_corners(np.array([10.0, 0, 20, 40]))).float()
    deltas = torch.tensor([[0.25, 0.1, np.log(2), 0, 0.3]]).float()
    found = geometry.corners_of(moved(geometry.shapes_of(box), deltas, False))
    assert geometry.envelopes(found)[0].tolist() == pytest.approx([9, -10, 19, 70], abs=0.01)


@pytest.mark.parametrize('rotated', [True, False])
def test_a_refiner_learns_to_move_boxes_onto_targets_and_to_reject_the_rest(rotated):
    def scenes(count):
        shapes = random_shapes(count, rotated, 20) + torch.tensor([22, 22, 0, 0, 0])
        direction, sides = geometry.axes_of(shapes)
        pixels = torch.cartesian_prod(*[torch.arange(64) + 0.5] * 2).flip(1)
        offsets = geometry.in_frame(pixels - shapes[:, None, :2], direction[:, None])
        return 1 + 4.0 * (offsets.abs() < sides[:, None] / 2).all(2).view(-1, 1, 64, 64), shapes

    refiner, rotated = Refiner(16), torch.tensor(rotated)
    optimiser = ConvMuon(refiner.parameters(), 0.01)
    for _ in range(120):
        images, shapes = scenes(24)
        peaks = random_shapes(24, rotated, 64)[:, None], torch.full((24, 1), 0.1)
        targets = shapes, torch.arange(24), torch.zeros(24, dtype=torch.bool)
        optimiser.zero_grad()
        sum(refiner_loss(refiner, images, peaks, targets, rotated).values()).backward()
        optimiser.step()
    images, shapes = scenes(40)
    rough = moved(shapes, 0.1 * torch.randn(40, 5), rotated)
    refine = torch.no_grad()(refiner.eval().refine)
    found = [refine(image[None], box[None], rotated) for image, box in zip(images, rough)]  # noqa: B905
    better, quality = map(torch.cat, zip(*found, strict=True))
    before, after = (geometry.aligned_overlap(own, shapes)[0].mean() for own in (rough, better))
    assert after > before + 0.05
    assert refine(torch.ones(1, 1, 64, 64), rough, rotated)[1].mean() < quality.mean() - 0.3
    assert refine(images[:1], rough[:0], rotated)[0].shape == (0, 5)


def test_a_rare_class_gets_as_much_evidence_as_a_common_one():
    # Each class has a feature of its own. Background outweighs the second class three to one.
    rows = torch.eye(2).repeat_interleave(torch.tensor([900, 400]), 0)
    labels = torch.tensor([0] * 900 + [1] * 100 + [2] * 300)
    memory = dict(
        verifier=RidgeSums.of(rows, labels, 4).to_dict(),
        recogniser=RidgeSums.of(rows[:1000], labels[:1000], 2).to_dict(),
        lessons=[dict(known=[0, 1], taught=[0, 1])],
    )
    evidence = solve(memory, 2)['targets'].diagonal()
    assert evidence.tolist() == pytest.approx([900 / 901, 0.7], abs=1e-4)


def test_a_box_is_described_by_its_inside_its_ring_and_its_surroundings():
    # A 32 px target of 9 lies on a 160 px patch of 4, in a scene of 1.
    scene = torch.ones(1, 1, 640, 640)
    scene[..., 224:384, 224:384], scene[..., 288:320, 288:320] = 4, 9
    pooled = PooledMaps(Maps(*(scene[..., ::stride, ::stride] for stride in STRIDES)))
    target, corner = pooled.of(torch.tensor([[288.0, 288, 312, 312], [0, 0, 24, 24]]))
    wide = ((9 + 24 * 4 + 96) / 121) ** 0.5
    assert target[[0, 4, 8, 12]].tolist() == pytest.approx([3, 2, wide, np.log(24)], abs=1e-5)
    # The edge of the image adds no dark border.
    assert corner[:12].tolist() == pytest.approx([1] * 12)


def test_scenes_that_are_all_alike_do_not_make_other_surroundings_unfamiliar():
    boxes, features = BoxClassifier(4, 1, 2048, 8), torch.rand(200, 13)
    features[:, 8:12] = 0.5
    boxes.standardise(features)
    elsewhere = features.clone()
    elsewhere[:, 8:12] += 0.05
    assert (boxes.verifier_rows(features) * boxes.verifier_rows(elsewhere)).sum(1).min() > 0.9


def test_an_old_class_is_solved_without_the_background_in_which_it_may_lie_unlabelled():
    # The second lesson teaches class 1. Its background holds 900 unlabelled targets of class 0.
    rows = torch.eye(2).repeat_interleave(torch.tensor([1000, 100]), 0)
    labels = torch.tensor([0] * 100 + [4] * 900 + [1] * 100)
    background = RidgeSums.of(rows[labels == 4], torch.zeros(900).long(), 1).to_dict()
    memory = dict(
        verifier=RidgeSums.of(rows, labels, 6).to_dict(),
        recogniser=RidgeSums.of(rows[labels < 2], labels[labels < 2], 2).to_dict(),
        lessons=[
            dict(known=[0], taught=[0]),
            dict(known=[0, 1], taught=[1], background=background),
        ],
    )
    solved = solve(memory, 2)
    assert solved['targets'].diagonal().tolist() == pytest.approx([100 / 101] * 2, abs=1e-4)
    assert solved['backgrounds'][:, 0].tolist() == pytest.approx([0, 900 / 1001], abs=1e-4)


def test_the_verifier_cannot_rule_out_a_class_that_the_recogniser_is_sure_of():
    boxes, features = BoxClassifier(4, 2, 512, 512), torch.rand(1, 13)
    embeddings = boxes.embed(torch.rand(1, 1, 64, 64))
    box, chip = boxes.verifier_rows(features)[0], boxes.recogniser(embeddings)[0]
    # The verifier gives all its evidence to the second class, and the recogniser to the first.
    boxes.targets[1] = boxes.checked[0] = boxes.checked[1] = box / box.square().sum()
    boxes.types[0] = chip / chip.square().sum()
    evidence, factors = boxes.verify(features)
    first, second = (factors * boxes.recognise(embeddings, evidence)[0])[0]
    assert first > 0.4 > 0.1 > second
