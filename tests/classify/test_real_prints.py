import csv

import numpy as np
import pytest

from fpd.defaults import DEFAULT_BIN_ERROR
from fpd.engine.pipeline import examine
from fpd.evaluation.classes import ClassSetCounts
from fpd.graphs.landmarks import find_landmarks
from fpd.quality.skin import Skin
from fpd.ridges.orientation_field import CELL_PX
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import CLASSES, Reason, Status
from sensor.frame import Frame
from sensor.images import read_image


@pytest.fixture
def verdict(data, classifier):
    return lambda name, dpi=500: classifier.classify(read_image(data / name, dpi))


@pytest.mark.parametrize("suffix", ["png", "jpg"])
@pytest.mark.parametrize(("name", "label"), [("arch", "A"), ("whorl", "W")])
def test_a_250_dpi_print_is_classified_or_its_resolution_is_named(verdict, name, label, suffix):
    file = f"formats/images/{name}.{suffix}"
    assert verdict(file, 250).label == label
    assert verdict(file).reason is Reason.WRONG_RESOLUTION


@pytest.mark.parametrize(("scanner", "name"), [("crossmatch", "012_3_1"), ("fvc2002-db1", "101_1")])
def test_a_tiff_gets_the_verdict_of_its_png(verdict, scanner, name):
    assert verdict(f"formats/images/{scanner}-{name}.tif") == verdict(f"live/{scanner}/{name}.png")


@pytest.mark.parametrize("name", ["elan", "vfs301", "vfs7552"])
def test_skin_without_ridges_is_rejected(verdict, name):
    assert verdict(f"formats/images/capture-{name}.png").reason is Reason.NOT_A_FINGERPRINT


@pytest.mark.parametrize("name", ["aes3500", "upektc_img"])
def test_a_fragment_is_not_accepted(verdict, name):
    assert verdict(f"formats/images/capture-{name}.png").status is not Status.ACCEPTED


@pytest.mark.parametrize("name", ["a039", "cmp00010", "cmp00014", "cmp00015"])
def test_reference_wsq_files_are_classified(verdict, name):
    assert verdict(f"formats/wsq/{name}.wsq").label is not None


@pytest.mark.parametrize("name", ["a001", "sample_01"])
def test_several_fingers_are_rejected_as_such(verdict, name):
    assert verdict(f"formats/wsq/{name}.wsq").reason is Reason.SEVERAL_FINGERS


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("module-garbage.png", {Reason.NOT_A_FINGERPRINT, Reason.SCRAMBLED}),
        ("four-fingers.wsq", {Reason.SEVERAL_FINGERS}),
        ("right-loop-250dpi.png", {Reason.WRONG_RESOLUTION}),
    ],
)
def test_reported_frames_are_rejected_for_a_true_reason(verdict, name, reasons):
    assert verdict(f"reports/{name}").reason in reasons


@pytest.mark.parametrize(
    ("name", "dpi", "label"), [("rolled-with-sliver.wsq", 500, "W"), ("right-loop-250dpi.png", 250, "R")]
)
def test_reported_frames_get_their_class(verdict, name, dpi, label):
    assert verdict(f"reports/{name}", dpi).label == label


@pytest.mark.parametrize("name", ["noisy-1", "noisy-2", "module-dry"])
def test_reported_noisy_and_dry_prints_can_be_searched_with(data, classifier, name):
    probe = examine(read_image(data / "reports" / f"{name}.png", 500), classifier)
    assert probe.verdict.candidates
    assert probe.template.is_searchable


@pytest.mark.parametrize("module", "def")
def test_two_touches_of_a_hobby_module_share_a_class(verdict, module):
    first, second = (verdict(f"reports/module-{module}_{touch}.png").candidates for touch in (1, 2))
    assert set(first) & set(second)


@pytest.fixture(scope="module")
def unseen(data, classifier):
    """The prints of live.csv's `test` split, from which no shipped model learned, with their classes."""
    with (data / "live.csv").open() as table:
        rows = [row for row in csv.DictReader(table) if row["split"] == "test"]
    frames = [read_image(data / row["file"], float(row["dpi"])) for row in rows]
    return [
        (row, frame, classifier.classify(frame).candidates) for row, frame in zip(rows, frames, strict=True)
    ]


def test_unseen_live_fingers_stay_in_their_partitions(unseen):
    """Guards against a regression. The figures are in docs/accuracy.md."""
    assert all(candidates for *_, candidates in unseen)
    sets = np.array([[label in candidates for label in CLASSES] for *_, candidates in unseen])
    fingers, scanners = ([row[key] for row, *_ in unseen] for key in ("finger", "set"))
    binning = ClassSetCounts.of(sets, fingers, scanners).binning()
    assert binning.bin_error <= DEFAULT_BIN_ERROR
    assert binning.penetration <= 0.47


@pytest.mark.parametrize("below_core_px", [-24, 0, 32])
def test_a_touch_that_ends_at_its_core_keeps_the_class_of_the_whole(unseen, classifier, below_core_px):
    kept = []
    for _, frame, whole in unseen[::8]:
        skin = Skin(map_ridges(frame))
        core_px = round(CELL_PX * find_landmarks(skin.restored).anchor.imag)
        tip = classifier.classify(Frame(skin.ridge_map.image[: max(core_px + below_core_px, 1)]))
        if tip.candidates:
            kept.append(whole[0] in tip.candidates)
    assert len(kept) > 30
    assert all(kept)
