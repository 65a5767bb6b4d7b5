"""That each kind of trainer learns. test_retrain.py runs all of them, but too briefly to show that."""

# ruff: noqa: E402
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="training needs PyTorch")

from fpd.classify.expert_input import ExpertInput
from fpd.classify.experts.orientation_net import canvas
from fpd.classify.experts.recursive_net import MODEL_FILE
from fpd.graphs.edit_distance import EditCosts, find_edit_paths, stack_graphs
from fpd.inference import Network
from fpd.match.descriptors import surroundings
from fpd.match.entry import query_of
from fpd.match.patch import cut_patch
from fpd.ridges.filter_bank import filter_ridges
from fpd.ridges.orientation_field import OrientationField, planes
from fpd.ridges.restorer import MODEL, network_inputs
from fpd.verdict import CLASSES
from tests.match.synthetic import in_step, pixels_of, template, template_of
from training.augmentation import Variety
from training.experts import orientation_net, prototypes, recursive_net
from training.experts.flow_dataset import FlowDataset
from training.experts.pool import pool_of
from training.fingers import network as two_fingers
from training.fingers.frames import frame
from training.matcher import descriptor
from training.matcher.impressions import mirrored
from training.prints import flow_of
from training.restorer import network as restorer
from training.restorer.damage import poor_image
from training.restorer.originals import original, piece
from training.retrain import use_one_thread
from training.smudging import OtherFlows
from training.training_set import Size, TrainingSet


@pytest.fixture(autouse=True)
def seeded():
    use_one_thread()
    torch.manual_seed(0)


@pytest.fixture
def training_set(rolled, tmp_path):
    return TrainingSet(rolled, [replace(rolled[2], source="scanner", labels=())], 0, Size.TRIAL, tmp_path)


@pytest.fixture(scope="module")
def originals(rolled):
    return [original(one.frame(), thinned=one.finger == "L") for one in rolled[::2]]


def test_mirrored_left_loop_is_taught_as_a_right_loop(rolled):
    pool = pool_of(rolled[2:3], lambda seen: seen.landmarks, Variety(turn_degrees=0, worn_share=0), 0)
    deltas = [next(point for point in one.points if point.kind == "delta") for one in pool.examples]
    is_right_of_core = [delta.x > one.anchor.real for delta, one in zip(deltas, pool.examples, strict=True)]
    assert is_right_of_core == [True, False] * 2
    assert [CLASSES[index] for index in pool.targets().argmax(axis=1)] == ["L", "R"] * 2


def test_differentiable_path_cost_is_the_kernels_distance(rolled):
    graphs = stack_graphs([ExpertInput(flow_of(one)).variance_graph for one in rolled], EditCosts.even(5, 2))
    learner = prototypes.Learner(graphs, EditCosts(*map(np.float32, ([1, 2, 3, 1, 2], 0.7, [1, 0.5], 0.4))))
    learned = learner.prototypes()
    paths = find_edit_paths(graphs.weighted(learned.costs), learned.graphs)
    costs = learner.path_costs(graphs, np.tile(np.arange(5), (5, 1)), paths.images)
    assert costs.detach().numpy() == pytest.approx(paths.distances, abs=0.01)


def test_the_exported_recursive_network_equals_the_one_that_was_trained(training_set, tmp_path):
    small = recursive_net.RecursiveHyperparameters(steps=10, batch=10, rolled_copies=2, live_copies=2)
    network = recursive_net.fit(training_set, small)
    recursive_net.save(network, tmp_path)
    dpags = [recursive_net._dpag(ExpertInput(flow_of(one))) for one in training_set.rolled]
    exported = Network(tmp_path / MODEL_FILE)
    for pair in pairwise(dpags):
        logits = exported(**recursive_net.network_inputs(*(dpag.arrays for dpag in pair)))
        assert logits == pytest.approx(network.forward_many(pair).detach().numpy(), abs=1e-4)


def test_the_orientation_network_learns_its_prints_and_knows_them_in_8_bits(training_set, tmp_path):
    small = orientation_net.OrientationHyperparameters(steps=150, pairs=8, width=8)
    network = orientation_net.fit(training_set, small).eval()
    orientation_net.save(network, replace(training_set, size=Size.FULL), tmp_path)
    exported = Network(tmp_path / orientation_net.MODEL_FILE)
    logits = exported(canvas=np.stack([canvas(flow_of(one)) for one in training_set.rolled]))
    assert "".join(CLASSES[index] for index in logits[:, : len(CLASSES)].argmax(1)) == "ATLRW"


def test_pairs_are_of_one_finger_and_follow_the_chances(rolled):
    stored = flow_of(rolled[2]).to_bytes()
    prints = [replace(rolled[2], finger=finger) for finger in "bacab"]
    prints.append(replace(rolled[2], finger="a", labels=()))
    others = {one: OtherFlows(stored, [stored] * (5 if one.finger == "b" else 0)) for one in prints}
    dataset = FlowDataset(prints, others, torch.device("cpu"))
    chances = torch.tensor([0.1, 0.2, 0, 0.3, 0.3, 0.1], dtype=torch.float64)
    firsts, mates = dataset.owners[dataset.pairs(chances, 20_000)].reshape(-1, 2).T
    met = set(zip(firsts.tolist(), mates.tolist(), strict=True))
    assert met == {(a, b) for finger in [(0, 4), (1, 3), (5,)] for a in finger for b in finger}
    for drawn in firsts, mates:
        assert (drawn.bincount() / len(drawn)).tolist() == pytest.approx(chances.tolist(), abs=0.015)


def test_every_class_is_drawn_as_often_among_thinned_prints_as_among_whole_ones(rolled):
    thinned = [replace(one, source="thinned") for one in rolled + rolled[:1]]
    whole, parts = np.split(orientation_net._chances(rolled + thinned), [5])
    assert whole == pytest.approx([whole[0]] * 5)
    assert parts / parts[1] == pytest.approx([0.5, 1, 1, 1, 1, 0.5])


def test_a_mirrored_loop_changes_its_label_and_a_turn_is_the_products(rolled):
    flow = OrientationField(flow_of(rolled[2]).vectors[:36, :36])
    vectors = torch.from_numpy(flow.vectors).expand(120, -1, -1)
    canvases, targets, turns = orientation_net._lying_any_way(vectors, torch.eye(5)[[2] * 120], 0.6)
    ways = [(CLASSES[label], turn) for label, turn in zip(targets.argmax(1), turns.tolist(), strict=True)]
    assert len(set(ways)) == 8 and ways[0::2] == ways[1::2]
    for (real, imaginary, _), (label, turn) in zip(canvases.numpy(), ways, strict=True):
        wanted = (flow if label == "L" else flow.mirrored()).turned(turn)
        assert np.array_equal(real + 1j * imaginary, wanted.vectors)


def test_two_impressions_of_a_cross_referenced_print_should_choose_the_same_label():
    def loss(labels, agreement):
        targets = torch.tensor([[0, 0.5, 0.5, 0, 0]] * 2)
        return orientation_net._loss(3 * torch.eye(9)[labels], targets, torch.zeros(2).long(), agreement)

    assert loss([1, 1], 0.5) < loss([1, 2], 0.5) - 0.5
    assert loss([1, 1], 0) == pytest.approx(loss([1, 2], 0))


def test_the_two_finger_network_learns_to_tell_two_from_one_in_a_frame_of_any_size(rolled, tmp_path):
    flows = [flow_of(one) for one in rolled[::2]]
    small = two_fingers.TwoFingersHyperparameters(steps=300, batch=12, width=8)
    two_fingers.save(two_fingers.fit(flows, small, seed=0), tmp_path / "network.onnx")
    network = Network(tmp_path / "network.onnx")
    rng = np.random.default_rng(1)

    def logits(two):
        return np.array([network(ridges=planes(frame(flows, two, rng)[3:, 8:])[None]) for _ in range(40)])

    assert (logits(two=True) > logits(two=False).T).mean() > 0.8


def error(vectors, cells):
    """The mean distance from the true vectors, where those are trusted."""
    return np.average(np.abs(vectors - cells[..., 0] - 1j * cells[..., 1]), weights=cells[..., 2])


@pytest.mark.parametrize("seed", range(8))
def test_the_restorers_truth_turns_and_mirrors_with_its_piece(originals, seed):
    part = piece(originals[2], np.random.default_rng(seed))
    assert error(filter_ridges(part.grey).vectors, part.cells) < 0.15


def test_the_restorer_soon_beats_the_filter_bank_and_is_exported_for_any_size(originals, tmp_path):
    small = restorer.RestorerHyperparameters(steps=120, batch=4, width=8)
    network = restorer.fit(originals, small, seed=0, workers=0)
    restorer.save(network, restorer.typical_inputs(originals, 10, seed=0), tmp_path)
    exported = Network(tmp_path / MODEL.name)
    rng = np.random.default_rng(1)
    errors = []
    for image in (poor_image(originals, rng) for _ in range(30)):
        response = filter_ridges(image.grey)
        ((real, imaginary, *_),) = exported(**{name: p[None] for name, p in network_inputs(response).items()})
        errors.append([error(vectors, image.cells) for vectors in (real + 1j * imaginary, response.vectors)])
    after, before = np.mean(errors, axis=0)
    assert after < 0.95 * before

    inputs = {name: p[None] for name, p in network_inputs(filter_ridges(image.grey[:48, :80])).items()}
    trained = network(*map(torch.from_numpy, inputs.values())).detach().numpy()
    assert np.abs(exported(**inputs) - trained).mean() < 0.05 * trained.std()  # it is rounded to 8 bits


def test_mirrored_surroundings_are_those_of_the_mirrored_print():
    patch = cut_patch(template("L1"))
    seen = descriptor.mirror(torch.from_numpy(surroundings(patch)))
    assert seen.numpy() == pytest.approx(surroundings(mirrored(patch)), abs=1e-3)


def test_a_mirrored_patch_keeps_its_ridges_in_place():
    flipped = template_of(pixels_of("L1")[:, ::-1])
    assert in_step(flipped, query_of(mirrored(cut_patch(template("L1", 1)))).bare_entry) > 0.7
