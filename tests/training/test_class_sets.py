from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("torch", reason="training needs PyTorch")

from fpd.classify.decision import View
from fpd.quality.skin import Skin
from fpd.ridges.ridge_map import map_ridges
from sensor.synthetic.prints import draw_print
from training.class_sets import MARGIN, Touches, fit_floors
from training.hard_touches import fingertip, hard_touch
from training.prints import ListedPrint
from training.votes import PrintVotes

WHOLE = View(2000, 1)
TIP = View(2000, 0.1)


def touch(finger, image, view=WHOLE, scanner="s"):
    listed = ListedPrint(Path(str(image)), "", 500, scanner, str(finger), (), 0, "")
    return PrintVotes(listed, None, view, [1.0], [{}], is_hard=view is TIP)


def floors_of(voted, merits):
    return fit_floors(Touches(voted, np.array(merits, float)))


def test_a_hard_touch_is_paired_with_the_other_images_of_its_finger_or_else_its_own():
    voted = [touch("a", 0), touch("a", 1), touch("a", 0, TIP), touch("b", 0), touch("b", 0, TIP)]
    voted.append(touch("a", 0, scanner="other"))
    assert Touches(voted, None).pairs.T.tolist() == [[0, 1], [1, 0], [2, 1], [4, 3]]


def test_the_worst_scanners_misses_are_charged_and_a_setting_does_not_land_past_them():
    voted = [touch(n // 2, n, scanner="good" if n < 180 else "bad") for n in range(200)]
    floors = floors_of(voted, [[0, 0, np.inf, 0, 0]] * 199 + [[0, 0, 0.3, 0, np.inf]])
    assert max(floors.bin_errors) == pytest.approx(0.1)
    assert 0.27 < floors.at(0.01) < 0.31


def test_the_misses_of_hard_touches_are_charged_with_a_margin_though_no_real_pair_has_missed():
    voted = [touch(n, 0, view) for view in (WHOLE, TIP) for n in range(100)]
    floors = floors_of(voted, [[0, 0, np.inf, 0, 0]] * 199 + [[np.inf, 0, 0.1, 0, 0]])
    assert max(floors.bin_errors) == pytest.approx(MARGIN * 0.01, rel=0.01)
    assert floors.at(0.01) < 0.1


def test_an_imitated_fingertip_has_its_core_near_the_bottom_or_none():
    skin = Skin(map_ridges(draw_print("L", 1)))
    rng = np.random.default_rng(0)
    for _ in range(5):
        flow = Skin(map_ridges(hard_touch(skin.ridge_map, skin.restored, fingertip(rng), rng))).restored
        assert flow.mask.any()
        assert all(point.y > len(flow.mask) - 13 for point in flow.singular_points)
