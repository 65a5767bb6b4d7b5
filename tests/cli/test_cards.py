"""Image records and cards of several fingers, from the command line."""

import json

import pytest
from typer.testing import CliRunner

import fpd
from fpd.cli.app import app
from fpd.results import BadRecord, BadRequest, Record
from sensor.synthetic.prints import draw_blank, draw_print
from tests.sensor.image_records import View, iso_2005, iso_2011, type_4, type_14


def view(finger, position, impression=0, form="raw"):
    return View(draw_print(finger[0], int(finger[1:]), impression).pixels, position, form)


BLANK = draw_blank().pixels
SLAPS = View(BLANK, 13), View(BLANK, 14)
CARD = type_4(view("W1", 1), view("L1", 7, form="PNG"), view("W1", 11, 1), *SLAPS)


@pytest.fixture
def run(tmp_path, monkeypatch):
    def run(line, gallery="--gallery gallery.db"):
        return CliRunner().invoke(app, f"{line} {gallery}".split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "card.an2").write_bytes(CARD)
    return run


def objects(result, *keys):
    return [tuple(map(json.loads(line).get, keys)) for line in result.stdout.splitlines()]


def test_a_card_enrols_each_single_finger_under_its_position_and_names_the_slaps(run, tmp_path):
    result = run("import --person ann card.an2")
    assert result.exit_code == 0 and "2 fingers enrolled" in result.stdout
    assert result.stdout.count("Left out card.an2: a slap of the") == 2
    with fpd.Engine(tmp_path / "gallery.db") as engine:
        fingers = engine.person("ann").fingers
        assert [(one.finger, one.impressions) for one in fingers] == [("right-thumb", 2), ("left-index", 1)]
        assert all(len(one.partitions) < 5 for one in fingers)  # classified, unlike minutiae
        found = engine.identify(iso_2011(view("L1", 0, 2)))
        assert (found.person, found.finger) == ("ann", "left-index")
    again = run("import --json --person ann card.an2")
    assert again.exit_code == 0
    assert objects(again, "status") == [("skipped",)] * 2 + [("rejected",)] * 2


def test_a_smudged_finger_is_refused_alone_but_a_duplicate_refuses_the_card(run, tmp_path):
    (tmp_path / "bob.eft").write_bytes(type_14(view("L1", 2, 1), View(BLANK, 5)))
    result = run("import --json bob.eft")
    assert result.exit_code == 3
    assert objects(result, "finger", "status") == [("right-index", "enrolled"), ("right-little", "rejected")]
    result = run("import --person ann card.an2")
    assert result.exit_code == 3 and "enrolled as bob" in result.stdout and "whole or not" in result.stdout
    assert objects(run("list --json"), "person") == [("bob",)]


@pytest.mark.parametrize(
    ("flat_right", "cause"), [("L1", "different fingers"), ("W1", "the same finger as ann, right-thumb")]
)
def test_a_card_whose_thumbs_are_mixed_up_is_refused(run, tmp_path, flat_right, cause):
    card = type_4(view("W1", 1), view(flat_right, 11, 1), view("W1", 12, 2))
    (tmp_path / "card.an2").write_bytes(card)
    result = run("import --person ann card.an2")
    assert result.exit_code == 3 and cause in " ".join(result.stdout.split())
    assert not run("list --json").stdout


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        (type_4(*SLAPS), "", "no image of a single finger"),
        (CARD[:-9], "", "cut short"),
        (CARD.replace(b"IDAT", b"IDAX", 1), "", "image 2: "),
        (CARD, "--finger left-ring", "cannot all be the left-ring"),
    ],
    ids=["slaps", "cut", "damaged image", "one name"],
)
def test_a_bad_card_stops_the_import_before_it_starts(run, tmp_path, content, options, cause):
    (tmp_path / "ann.iso").write_bytes(iso_2005(view("R1", 2)))
    (tmp_path / "bob.an2").write_bytes(content)
    result = run(f"import {options} ann.iso bob.an2")
    assert result.exit_code == 1 and cause in " ".join(result.stderr.split())
    assert not (tmp_path / "gallery.db").exists()


def test_the_library_refuses_the_same_and_mixes_images_with_minutiae(tmp_path):
    with fpd.Engine(tmp_path / "gallery.db") as engine:
        with pytest.raises(BadRecord, match="record 2: image 2: "):
            engine.import_records("ann", [Record(CARD), Record(CARD.replace(b"IDAT", b"IDAX", 1))])
        with pytest.raises(BadRequest, match="at most 160 images"):
            engine.import_records("ann", iso_2005(*[View(BLANK[:2, :2])] * 161))
        assert engine.import_records("ann", Record(iso_2005(view("R1", 0)), "left-ring"))[0]
        minutiae = engine.export_records("ann")
        engine.delete("ann")
        (tmp_path / "card.an2").write_bytes(CARD)
        enrolled = engine.import_records("bob", [*minutiae, tmp_path / "card.an2"])
        assert [one.finger for one in enrolled if one] == ["left-ring", "right-thumb", "left-index"]


def test_a_folder_stands_for_its_image_records_but_not_for_its_minutiae_records(run, tmp_path):
    (tmp_path / "image.iso").write_bytes(iso_2005(view("R1", 2)))
    (tmp_path / "minutiae.iso").write_bytes(b"FMR\0 20\0")
    (tmp_path / "print.JP2").write_bytes(view("L1", 0, form="JPEG2000").data)
    answers = objects(run("classify --json .", gallery=""), "file", "status", "reason")
    assert [file for file, _, _ in answers] == ["card.an2", "image.iso", "print.JP2"]
    assert "holds 2 fingers" in answers[0][2] and "error" not in (answers[1][1], answers[2][1])
