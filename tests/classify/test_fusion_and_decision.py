from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.classify.decision import Floors, View, merits
from fpd.classify.expert import SHIPPED_MODELS
from fpd.classify.expert_input import ExpertInput
from fpd.classify.fusion import Fusion, Stack
from fpd.defaults import EXPERTS
from fpd.evaluation.classes import ClassSetCounts
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.ridge_map import map_ridges
from sensor.synthetic.prints import draw_print

votes = st.lists(st.floats(0.01, 1), min_size=5, max_size=5).map(lambda v: np.array(v) / sum(v))
A, B = EXPERTS[:2]


@given(votes, votes)
def test_the_fixed_rules_are_the_mean_and_the_product(a, b):
    fusion = Fusion({f"mean:{A}+{B}": [1], f"product:{A}+{B}": [1], f"weighted:{A}+{B}": [2, 1, 0]}, None)
    for rule, odds in [("mean", a + b), ("product", a * b), ("weighted", a * a * b)]:
        assert fusion.fuse(rule, {B: b, A: a}) == pytest.approx(odds / odds.sum(), abs=0.02)


def test_the_weighted_rule_gives_tented_arches_their_advantage():
    fusion = Fusion({f"weighted:{A}": [1, np.log(2)]}, None)
    assert fusion.fuse("weighted", {A: np.full(5, 0.2)}) == pytest.approx(np.array([1, 2, 1, 1, 1]) / 6)


def test_stacking_learns_that_an_expert_confuses_two_classes():
    said, truth = np.eye(5)[[0] * 20 + [4] * 20], np.eye(5)[[1] * 20 + [4] * 20]
    fusion = Fusion({f"knn:{A}": [1]}, Stack(np.repeat(said[:, None], len(EXPERTS), 1), truth))
    assert fusion.fuse("knn", {A: np.array([0.9, 0.1, 0, 0, 0])}).argmax() == 1


@given(votes, st.integers(0, 3000), st.floats(0, 1), st.floats(0, 0.5), st.floats(0, 0.5))
def test_tolerating_less_bin_error_never_drops_a_class(vote, cells, below_core, one, other):
    floors = Floors.load(SHIPPED_MODELS)
    wide, narrow = (
        merits(vote[None], [View(cells, below_core)])[0] >= floors.at(e) for e in sorted((one, other))
    )
    assert (wide >= narrow).all()
    assert vote[narrow].max() == vote.max()


def test_the_less_of_a_finger_is_seen_the_more_classes_remain():
    vote = np.array([[0.001, 0.002, 0.9, 0.017, 0.08]] * 4)
    smaller = [View(cells, 1) for cells in (1500, 800, 550, 140)]
    higher = [View(1500, below_core) for below_core in (0.9, 0.4, 0.08, 0.005)]
    for views in smaller, higher:
        assert (merits(vote, views) >= 0.4).sum(axis=1).tolist() == [1, 2, 3, 5]


def test_a_view_counts_the_ridges_below_the_core_and_not_those_above():
    whole = ExpertInput(map_ridges(draw_print("L", 1)).flow)
    below = np.indices(whole.flow.mask.shape)[0] - whole.landmarks.anchor.imag
    tip, base = (
        View.of(ExpertInput(OrientationField(whole.flow.vectors * kept))) for kept in (below < 3, below > -5)
    )
    assert tip.below_core < 0.3 < 0.8 < base.below_core <= View.of(whole).below_core + 0.05 <= 1.05
    assert View.of(ExpertInput(OrientationField(0 * whole.flow.vectors))) == (0, 0)


@given(
    st.lists(
        st.tuples(st.integers(1, 31), st.sampled_from("abc"), st.sampled_from("xy")), min_size=2, max_size=20
    )
)
def test_bin_error_and_penetration_agree_with_counting_every_pair(prints):
    bits, fingers, scanners = zip(*prints, strict=True)
    pairs = [(a[1] == b[1], bool(a[0] & b[0])) for a, b in combinations(prints, 2) if a[2] == b[2]]
    mates, others = ([meet for same, meet in pairs if same == wanted] for wanted in (True, False))
    binning = ClassSetCounts.of(
        (np.array(bits)[:, None] >> np.arange(5) & 1) > 0, fingers, scanners
    ).binning()
    assert binning.bin_error == pytest.approx(mates.count(False) / max(len(mates), 1))
    assert binning.penetration == pytest.approx(others.count(True) / max(len(others), 1))


def test_guessed_ridges_count_for_less_than_clear_ones():
    clear = map_ridges(draw_print("L", 1)).flow
    seen, guessed = (View.of(ExpertInput(OrientationField(clear.vectors * share))) for share in (1, 0.3))
    assert guessed.cells < seen.cells / 2
    assert guessed.below_core < seen.below_core / 2
