import numpy as np
import pytest
from PIL import Image

from fpd.graphs.landmarks import find_landmarks
from fpd.ridges.ridge_map import map_ridges
from sensor.frame import Frame
from sensor.synthetic.prints import draw_print
from training import corpus as corpus_module
from training.augment import fingertip, mirrored, moved
from training.corpus import PAPERS_TEST_FOLD, load_corpus, nist_labels, unscored_prints
from training.results.page import fill


@pytest.fixture
def nist(tmp_path):
    """NIST's layout, with ten synthetic fingers."""
    folder = tmp_path / "png_txt" / "figs_0"
    folder.mkdir(parents=True)
    for finger, pattern in enumerate("ATLRW" * 2, 1):
        for impression in "fs":
            name = f"{impression}{finger:04}_01"
            Image.fromarray(draw_print(pattern, 1).pixels).save(folder / f"{name}.png")
            (folder / f"{name}.txt").write_text(
                f"Gender: M\nClass: {pattern}\nHistory: {name}.pct {pattern} a.pct\n"
            )
    return tmp_path


@pytest.mark.parametrize(
    ("note", "labels"),
    [
        ("Gender: M\nClass: W\nHistory: f0001_01.pct W a0591.pct\n", "W"),
        ("Gender: F\r\nClass: T\r\nHistory: f0002_05.pct TL a0652.pct\r\n", "TL"),
        ("class: r\n", "R"),
    ],
)
def test_nist_notes_give_one_or_two_labels(tmp_path, note, labels):
    (tmp_path / "f.txt").write_text(note)
    assert nist_labels(tmp_path / "f.txt") == tuple(labels)


def test_no_lesson_holds_a_finger_of_its_fold(nist):
    corpus = load_corpus(nist, nist / "work")
    assert sum(len(corpus.held_out(fold)) for fold in corpus.scored_folds) == 20
    for fold in corpus.folds:
        taught = {sample.finger for sample in corpus.lesson(fold).rolled}
        assert len(taught) == 8
        assert not taught & {sample.finger for sample in corpus.held_out(fold)}


def test_a_complete_database_is_split_as_in_the_papers(nist, monkeypatch):
    monkeypatch.setattr(corpus_module, "NIST_PRINTS", 20)
    monkeypatch.setattr(corpus_module, "PAPERS_LAST_TRAINING_FINGER", 5)
    corpus = load_corpus(nist, nist / "work")
    assert corpus.scored_folds == [PAPERS_TEST_FOLD]
    assert {int(sample.finger) for sample in corpus.held_out(PAPERS_TEST_FOLD)} == {6, 7, 8, 9, 10}
    assert all(int(sample.finger) <= 5 for fold in corpus.folds for sample in corpus.lesson(fold).rolled)
    assert {int(entry.finger) for entry in unscored_prints(nist, 1)} == {1, 2, 3, 4, 5}


def test_the_restorer_gets_no_form_of_a_finger_that_is_scored(tmp_path):
    rows = [("a", "full", 1), ("b", "thinned", 1), ("c", "small", 2), ("d", "thinned", 2)]
    lines = [f"{file}.png,{form},500,{finger},W,,0\n" for file, form, finger in rows]
    (tmp_path / "sd4.csv").write_text("file,form,dpi,finger,label,second_label,fold\n" + "".join(lines))
    for file, *_ in rows:
        (tmp_path / f"{file}.png").touch()
    assert [entry.file.stem for entry in unscored_prints(tmp_path, 2)] == ["c", "d"]
    with pytest.raises(ValueError, match="needs 100 prints of fingers that are never scored, but has 2"):
        unscored_prints(tmp_path)


def test_an_empty_folder_says_what_was_looked_for(tmp_path):
    with pytest.raises(ValueError, match=r"sd4\.csv"):
        load_corpus(tmp_path, tmp_path)


def test_mirroring_swaps_the_labels_of_loops(nist):
    rolled = load_corpus(nist, nist / "work").rolled
    assert "".join(mirrored(sample).labels[0] for sample in rolled[:5]) == "ATRLW"


def test_turning_a_flow_turns_its_ridges():
    y = np.indices((200, 200))[0]
    level = map_ridges(Frame((128 + 60 * np.cos(y / 1.5)).astype(np.uint8))).flow
    turned = moved(level, np.random.default_rng(0), turn=0.5, bend_cells=0)
    assert turned.orientation[28:36, 28:36] == pytest.approx(0.5, abs=0.02)


def test_a_fingertip_shows_more_above_the_core_than_below():
    flow, rng = map_ridges(draw_print("W", 1)).flow, np.random.default_rng(0)
    core = round(find_landmarks(flow).anchor.imag)
    masks = np.array([fingertip(flow, rng).mask for _ in range(20)])
    assert (masks <= flow.mask).all()
    assert masks[:, core:].sum() < 0.3 * masks[:, :core].sum()


def test_results_replace_only_their_own_table(tmp_path):
    (page := tmp_path / "page.md").write_text("Text\n<!-- a -->\n| old |\n|---|\n\n| kept |\n")
    fill(page, {"a": [["new"], [1]]})
    assert page.read_text() == "Text\n<!-- a -->\n| new |\n|---|\n| 1 |\n\n| kept |\n"
