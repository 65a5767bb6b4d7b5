import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from fpd.cli import evaluate as command
from fpd.cli.app import app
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
    assert report["partitioning"]["recommended_bin_error"] == 0.002
    assert all(
        title in (tmp_path / "curves.svg").read_text() for title in ("DET", "CMC", "penetration", "Classes")
    )


def test_figures_are_printed_without_matplotlib_and_past_a_broken_file(fingers, tmp_path, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    (fingers / "L1_9.png").write_bytes(b"")
    save(fingers, "logo.png", pixels_of("L1"))
    result = run(fingers)
    assert result.exit_code == 1
    assert all(text in result.stdout for text in ("EER: 0.00%", "Rank-1", "Recommended: bin_error = 0.002"))
    assert all(text in result.stderr for text in ("L1_9.png", "logo.png: left out", "pip install matplotlib"))
    assert not (tmp_path / "fpd-evaluation.png").exists()


def test_class_folders_alone_give_accuracy_and_a_setting(tmp_path, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    for finger in ("L1", "R1", "W1"):
        save(tmp_path / "prints", f"{finger[0]}/scan_1.png", pixels_of(finger))
    result = run("prints")
    assert "Accuracy: 100.0% in five classes, 100.0% in four, of 3 prints" in result.stdout
    assert "Recommended" in result.stdout
    assert "EER" not in result.stdout


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ("", "holds no images"),
        ("photo.png", "name them FINGER_IMPRESSION"),
        ("101_1.png 101_2.png", "do not give two fingers"),
        ("101_1.png 101_1.tif 102_1.png 102_1.tif", "do not give two impressions"),
        ("mon/101_1.png mon/102_1.png tue/101_2.png tue/102_2.png", "each subfolder counts as a scanner"),
    ],
)
def test_folder_that_shows_nothing_names_the_cause(tmp_path, names, cause):
    for name in names.split():
        save(tmp_path, name, pixels_of("L1"))
    assert cause in str(run(tmp_path).exception)


def test_rejected_prints_are_not_blamed_on_their_names(tmp_path):
    for name in ("1_1.png", "1_2.png", "2_1.png"):
        save(tmp_path, name, np.full((300, 300), 255, np.uint8))
    error = str(run(tmp_path).exception)
    assert "3 rejected" in error
    assert "no finger" in error
    assert "FINGER_IMPRESSION" not in error


def test_small_sample_without_errors_claims_little(fingers, monkeypatch):
    monkeypatch.setattr(command, "find_spec", lambda name: None)
    text = run(fingers).stdout
    assert "from 4 prints of 2 fingers" in text
    assert "EER: 0.00% (95% interval 0.00% to 84.19%)" in text
    assert "FNMR at 0.1% FMR: unknown" in text
    assert "0 of 4" in text


def test_plot_without_errors_keeps_to_what_can_occur(fingers, monkeypatch):
    figures = []
    monkeypatch.setattr(
        pytest.importorskip("matplotlib.figure").Figure,
        "savefig",
        lambda self, *_, **__: figures.append(self),
    )
    run(fingers)
    trade, det, cmc = figures[0].axes
    assert (trade.get_ylim()[0], len(trade.texts)) == (0, 0)
    assert "no misses in 2 pairs" in det.texts[0].get_text()
    assert list(cmc.lines[0].get_xdata()) == [1, 2]


@pytest.mark.parametrize(
    "option", [("--plot", "nowhere/a.png"), ("--plot", "a.txt"), ("--false-match-rate", "0")]
)
def test_bad_option_is_refused_before_the_work(fingers, option):
    result = run(fingers, *option)
    assert (result.exit_code, result.stdout) == (2, "")
