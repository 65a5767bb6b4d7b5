"""Where an export puts our own minutiae."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fpd.match.comparison import compare
from fpd.match.placement import placed
from fpd.match.records import FingerView, read_record, write_record
from fpd.match.template import MINUTIA, Template, texture_shape
from fpd.match.threshold import threshold
from sensor.images import read_image
from tests.match.synthetic import scattered, template, template_of


def on_even_ridges(points, orientation, clarity=255):
    """`points` are (x, y, angle). The orientation is in 256ths of a half turn."""
    texture = np.empty(texture_shape(200, 100), np.uint8)
    texture[:] = np.array([orientation, 108, clarity])[:, None, None]
    return Template(200, 100, np.array([(*point, 1, 200) for point in points], MINUTIA), texture)


def poses(minutiae):
    return minutiae[["x", "y", "angle"]].tolist()


def exported(whole):
    return write_record([FingerView(0, whole)])


def test_a_minutia_moves_back_to_its_fork_and_they_go_from_left_to_right():
    diagonal = on_even_ridges([(150, 50, 32), (50, 50, 160)], orientation=64)
    assert poses(placed(diagonal)) == [(51, 51, 160), (149, 49, 32)]


@pytest.mark.parametrize(
    ("angle", "orientation", "clarity", "turned"),
    [(0, 24, 255, 3), (128, 24, 255, 131), (1, 234, 255, 254), (0, 24, 0, 0), (0, 120, 255, 5)],
)
def test_a_minutia_turns_a_little_towards_the_ridges_ahead(angle, orientation, clarity, turned):
    assert placed(on_even_ridges([(100, 50, angle)], orientation, clarity))["angle"].tolist() == [turned]


@given(
    points=st.lists(st.tuples(st.integers(0, 199), st.integers(0, 99), st.integers(0, 255)), max_size=9),
    orientation=st.integers(0, 255),
)
def test_any_minutiae_stay_in_the_image_and_near_their_places(points, orientation):
    (view,) = read_record(exported(on_even_ridges(points, orientation)))
    assert len(view.template.minutiae) == len(points)
    for x, y, _ in poses(view.template.minutiae):
        assert any(abs(x - near_x) <= 2 and abs(y - near_y) <= 2 for near_x, near_y, _ in points)


def test_what_came_from_a_record_leaves_as_it_came():
    assert poses(placed(scattered(3))) == poses(scattered(3).minutiae)
    first = exported(template("L1"))
    assert exported(read_record(first)[0].template) == first


def test_an_export_matches_about_as_well_as_the_bare_minutiae():
    whole = template("L1")
    bare = Template(whole.width, whole.height, whole.minutiae)
    probe = template("L1", 1)
    assert (
        compare(probe, read_record(exported(whole))[0].template) > 0.9 * compare(probe, bare) > threshold(1)
    )


def test_bozorth3_matches_an_export_with_mindtcts_minutiae_of_another_impression(data):
    pytest.importorskip("nbis")
    from training.matcher.mindtct import for_bozorth3, nbis_record, with_standard_header

    first, second = (read_image(data / "live" / "crossmatch" / f"017_3_{n}.png") for n in (1, 2))
    probe, own = (for_bozorth3(with_standard_header(nbis_record(frame))) for frame in (first, second))
    assert probe.compare(for_bozorth3(exported(template_of(second.pixels)))) > 0.7 * probe.compare(own) > 40


def test_a_secugen_record_matches_its_fingers_image(data):
    (view,) = read_record((data / "reports" / "secugen_1.ansi378").read_bytes())
    image = template_of(read_image(data / "reports" / "secugen_2.png").pixels)
    assert compare(image, view.template) > threshold(1_000)
