import shutil
import weakref

import cv2
import numpy as np
import pytest

from fpd.classify.classifier import Classifier
from fpd.classify.decision import FLOORS_FILE
from fpd.classify.expert import SHIPPED_MODELS
from fpd.classify.expert_input import ExpertInput
from fpd.classify.experts.fingercode import FingercodeExpert, fingercode
from fpd.classify.experts.orientation_net import OrientationNetExpert
from fpd.defaults import EXPERTS, RULES
from fpd.engine.pipeline import examine
from fpd.quality import several_fingers as fingers
from fpd.ridges.orientation_field import OrientationField
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import CLASSES, Reason, Status, Verdict
from sensor.frame import Frame
from sensor.synthetic.prints import draw_print


def changed(pattern, change):
    return Frame(np.ascontiguousarray(change(draw_print(pattern, 1).pixels)))


@pytest.mark.parametrize("pattern", "ATLRW")
def test_each_pattern_gets_its_label(classifier, pattern):
    verdict = classifier.classify(draw_print(pattern, 1))
    assert verdict.label == verdict.candidates[0] == pattern
    assert sum(verdict.probabilities.values()) == pytest.approx(1, abs=1e-4)
    assert (verdict.status is Status.ACCEPTED) == (len(verdict.candidates) == 1)


@pytest.mark.parametrize(("pattern", "mirrored"), ["LR", "RL", "WW", "AA"])
def test_a_mirror_swaps_the_loops(classifier, pattern, mirrored):
    assert classifier.classify(changed(pattern, np.fliplr)).label == mirrored


@pytest.mark.parametrize("quarters", range(4))
def test_the_way_up_is_found_and_a_mirror_reverses_the_turn(quarters):
    network = OrientationNetExpert(SHIPPED_MODELS)
    expert_input = ExpertInput(map_ridges(draw_print("L", 1)).flow.turned(quarters))
    plain, mirrored = network.quarter_turns(expert_input), network.quarter_turns(expert_input.mirrored)
    assert plain.argmax() == quarters
    assert mirrored == pytest.approx(plain[[0, 3, 2, 1]], abs=1e-4)


@pytest.mark.parametrize("quarters", [1, 2, 3])
@pytest.mark.parametrize("pattern", "ALRW")
def test_a_print_on_its_side_or_upside_down_keeps_its_class(classifier, pattern, quarters):
    assert pattern in classifier.classify(changed(pattern, lambda p: np.rot90(p, quarters))).candidates


@pytest.mark.parametrize("degrees", [-45, -20, 20, 45])
@pytest.mark.parametrize("pattern", "ATLRW")
def test_a_turned_and_shifted_print_keeps_its_class(classifier, pattern, degrees):
    turn = cv2.getRotationMatrix2D((160, 200), degrees, 1)
    turn[:, 2] += 90, 30
    frame = changed(pattern, lambda pixels: cv2.warpAffine(pixels, turn, (480, 480), borderValue=240))
    assert pattern in classifier.classify(frame).candidates


@pytest.mark.parametrize("pattern", "LRW")
def test_a_fingertip_without_its_core_is_never_confidently_wrong(classifier, pattern):
    verdict = classifier.classify(changed(pattern, lambda pixels: pixels[20:140, 50:270]))
    assert verdict.status is not Status.ACCEPTED
    assert verdict.status is Status.REJECTED or pattern in verdict.candidates


def test_a_blank_frame_gets_only_a_reason(classifier):
    assert classifier.classify(Frame(np.full((300, 300), 255, np.uint8))) == Verdict.rejected(
        Reason.NO_FINGER
    )


def test_a_stored_flow_gets_the_verdict_of_its_frame(classifier):
    frame = draw_print("R", 1)
    probe = examine(frame, classifier)
    again = classifier.classify_flow(OrientationField.from_bytes(probe.flow))
    assert again.candidates == probe.verdict.candidates
    assert again.probabilities == pytest.approx(probe.verdict.probabilities, abs=0.01)
    assert probe.flow == classifier.restorer.restore(map_ridges(frame)).to_bytes()


@pytest.mark.parametrize("pattern", "ATLRW")
def test_a_stored_flow_that_was_never_restored_still_gets_its_class(classifier, pattern):
    stored = OrientationField.from_bytes(map_ridges(draw_print(pattern, 1)).flow.to_bytes())
    assert classifier.classify_flow(stored).label == pattern


@pytest.mark.parametrize("expert", EXPERTS)
def test_every_expert_alone_knows_loops_from_whorls(expert):
    alone = Classifier([expert])
    assert [alone.classify(draw_print(pattern, 1)).label for pattern in "LRW"] == list("LRW")


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_fuses_all_experts(rule):
    assert Classifier(EXPERTS, rule).classify(draw_print("L", 1)).label == "L"


def test_fingercode_abstains_without_a_core_and_the_fusion_goes_on():
    ridge_map = map_ridges(changed("L", lambda pixels: pixels[300:]))
    assert FingercodeExpert(SHIPPED_MODELS).vote(ExpertInput(ridge_map.flow, ridge_map.image)) is None
    both, one = (Classifier(names) for names in (["fingercode", "orientation-net"], ["orientation-net"]))
    assert both.classify_flow(ridge_map.flow, ridge_map.image) == one.classify_flow(
        ridge_map.flow, ridge_map.image
    )
    assert set(Classifier(["fingercode"]).classify_flow(ridge_map.flow, ridge_map.image).candidates) == set(
        CLASSES
    )


def test_a_fingercode_has_192_features():
    assert fingercode(draw_print("W", 1).pixels, (160.0, 160.0)).size == 192


def test_the_version_follows_the_settings(classifier):
    others = [Classifier(["orientation-net"]), Classifier(rule="mean"), Classifier(bin_error=0.02)]
    assert len({each.version for each in (classifier, *others)}) == 4
    assert Classifier().version == classifier.version


def test_the_version_follows_the_floors_so_that_a_gallery_is_refiled(classifier, tmp_path):
    models = shutil.copytree(SHIPPED_MODELS, tmp_path / "models")
    assert Classifier(models=models).version == classifier.version
    (models / FLOORS_FILE).write_text('{"bin_errors": [0, 1], "floors": [0, 1]}')
    assert Classifier(models=models).version != classifier.version


@pytest.mark.parametrize("setting", [{"experts": ["oracle"]}, {"rule": "vote"}, {"bin_error": float("nan")}])
def test_a_bad_setting_is_named(setting):
    with pytest.raises(ValueError, match=r"oracle|vote|bin_error"):
        Classifier(**setting)


def test_no_image_outlives_its_verdict(classifier):
    ridge_map = map_ridges(draw_print("L", 1))
    image = weakref.ref(ridge_map.image)
    assert classifier.classify_ridges(ridge_map)[0].label == "L"
    del ridge_map
    assert image() is None


def test_a_damaged_two_finger_network_fails_the_start(tmp_path, monkeypatch):
    (tmp_path / "cut.onnx").write_bytes(fingers.MODEL.read_bytes()[:999])
    monkeypatch.setattr(fingers, "MODEL", tmp_path / "cut.onnx")
    fingers.seam_network.cache_clear()
    with pytest.raises(OSError, match=r"cut\.onnx: this model is missing or damaged"):
        Classifier()
