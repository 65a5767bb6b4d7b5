import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from fpd.cli import evaluate as command
from fpd.cli.app import app
from fpd.evaluation.specimens import find_specimens
from tests.match.synthetic import pixels_of


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def save(folder, name, pixels):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(folder / name, "PNG")


def run(*arguments):
    return CliRunner().invoke(app, ["evaluate", *map(str, arguments)])


@pytest.fixture
def fingers(tmp_path):
    for finger in ("L1", "R1"):
        for impression in (0, 1):
            save(tmp_path / "prints", f"{finger}_{impression}.png", pixels_of(finger, impression))
    return tmp_path / "prints"


def test_named_fingers_and_class_folders_give_every_figure_and_the_plot(fingers, tmp_path):
    pytest.importorskip("matplotlib")
    save(fingers, "L1_2.png", np.full((300, 300), 255, np.uint8))
    save(fingers, "Left Loops/a.png", pixels_of("L1"))
    save(fingers, "w/misfiled.png", pixels_of("R1"))
    result = run(fingers, "--json", "--plot", "curves.svg")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["prints"], report["rejected"]) == (0, 7, {"no_finger": 1})
    assert (report["classification"]["accuracy"], report["classification"]["confusion"]["W"]["R"]) == (0.5, 1)
    matching = report["matching"]
    assert (matching["same_finger_pairs"], matching["other_finger_pairs"], matching["eer"]["value"]) == (
        2,
        4,
        0,
    )
    assert matching["rank_1"] == pytest.approx(2 / 3)
    assert report["partitioning"]["recommended_bin_error"] == 0.005
    assert all(
        title in (tmp_path / "curves.svg").read_text() for title in ("DET", "CMC", "penetration", "Classes")
    )


def test_figures_are_printed_without_matplotlib_and_past_a_broken_file(fingers, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    (fingers / "L1_9.png").write_bytes(b"")
    save(fingers, "logo.png", pixels_of("L1"))
    result = run(fingers)
    assert result.exit_code == 1
    assert all(text in result.stdout for text in ("EER: 0.00%", "Rank-1", "Recommended: bin_error = 0.005"))
    assert all(text in result.stderr for text in ("L1_9.png", "logo.png: left out", "pip install matplotlib"))
    assert not (tmp_path / "fpd-evaluation.png").exists()


def test_class_folders_alone_give_accuracy_and_a_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    for finger in ("L1", "R1", "W1"):
        save(tmp_path / "prints", f"{finger[0]}/scan_1.png", pixels_of(finger))
    result = run("prints")
    assert "Accuracy: 100.0%" in result.stdout
    assert "Recommended" in result.stdout
    assert "EER" not in result.stdout


@pytest.mark.parametrize("names", [[], ["photo.png"], ["101_1.png", "101_2.png"]])
def test_folder_that_shows_nothing_says_how_to_lay_it_out(tmp_path, names):
    for name in names:
        save(tmp_path, name, pixels_of("L1"))
    assert "FINGER_IMPRESSION" in str(run(tmp_path).exception)


@pytest.mark.parametrize(
    "option", [("--plot", "nowhere/a.png"), ("--plot", "a.txt"), ("--false-match-rate", "0")]
)
def test_bad_option_is_refused_before_the_work(fingers, option):
    result = run(fingers, *option)
    assert (result.exit_code, result.stdout) == (2, "")


def test_names_are_read_as_people_write_them(tmp_path):
    names = [
        "Ann_3_10.PNG",
        "ann_3_2.tif",
        "ann_3-1.png",
        "Tented-Arches/x/1_1.png",
        "._ann_3_1.png",
        "notes.txt",
    ]
    for name in names:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = find_specimens(tmp_path, (".png", ".tif"))
    assert [(one.label, one.impression) for one in found] == [("T", 0), (None, 1), (None, 2), (None, 10)]
    assert len({one.finger for one in found[1:]}) == 1
