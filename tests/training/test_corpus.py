from dataclasses import replace

import pytest

from training import corpus as corpus_module
from training.corpus import PAPERS_TEST_FOLD, Corpus, load_corpus, nist_labels
from training.errors import TrainingError
from training.kept_networks import KEPT, NETWORK_FILE, check_kept_networks, note_folds, use_kept_networks
from training.manifest import PACKAGE, ModelFolder, checksum
from training.prints import data_checksum

ROLLED_HEADING = "file,form,dpi,finger,label,fold"
LIVE_HEADING = "file,set,dpi,finger,split"


def write_table(table, heading, *rows):
    """With a file for each row. The loader does not decode them."""
    table.write_text("\n".join([heading, *rows]))
    for row in rows:
        name = row.split(",")[0]
        (table.parent / name).write_text(name)


@pytest.fixture
def listed(tmp_path):
    rows = ["a,full,500,1,W,0", "b,thinned,342,1,W,0", "c,small,219,2,L,1", "d,thinned,342,2,L,1"]
    write_table(tmp_path / "sd4.csv", ROLLED_HEADING, *rows)
    return tmp_path


@pytest.fixture
def nist(tmp_path):
    """NIST's layout, with ten fingers."""
    folder = tmp_path / "png_txt" / "figs_0"
    folder.mkdir(parents=True)
    for finger, pattern in enumerate("ATLRW" * 2, 1):
        for impression in "fs":
            name = f"{impression}{finger:04}_01"
            (folder / f"{name}.png").write_text(name)
            (folder / f"{name}.txt").write_text(f"Class: {pattern}\nHistory: {name}.pct {pattern} a.pct\n")
    return tmp_path


def fingers(prints):
    return {one.finger for one in prints}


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


def test_a_held_out_model_gets_no_finger_of_its_fold(nist):
    corpus = load_corpus(nist)
    assert corpus.scored_folds == [0, 1, 2, 3, 4]
    for fold in corpus.folds:
        taught = fingers(corpus.without(fold).rolled)
        assert len(taught) == 8
        assert not taught & fingers(one for one in corpus.rolled if one.fold == fold)


def test_a_complete_database_is_split_as_in_the_papers(nist, monkeypatch):
    monkeypatch.setattr(corpus_module, "NIST_PRINTS", 20)
    monkeypatch.setattr(corpus_module, "PAPERS_LAST_TRAINING_FINGER", 5)
    corpus = load_corpus(nist)
    first_half = set("12345")
    assert corpus.scored_folds == [PAPERS_TEST_FOLD]
    assert all(fingers(corpus.without(fold).rolled) <= first_half for fold in corpus.folds)
    assert fingers(corpus.never_scored().rolled) == first_half
    assert len(corpus.without(None).rolled) == 20


def test_the_restorer_gets_no_form_of_a_finger_that_is_scored(listed):
    assert [one.file.name for one in load_corpus(listed).never_scored().prints] == ["c", "d"]


def test_all_of_live_and_the_train_split_of_flat_are_loaded_but_nothing_sealed(listed):
    write_table(listed / "live.csv", LIVE_HEADING, "e,x,500,e,train", "f,x,500,f,test", "g,x,500,g,sealed")
    write_table(listed / "flat.csv", LIVE_HEADING, "h,y,500,h,train", "i,y,500,i,test", "j,y,500,j,SEALED")
    (listed / "j").unlink()  # it is not even read
    assert fingers(load_corpus(listed).live) == set("efh")
    assert fingers(load_corpus(listed).for_the_matcher().live) == set("eh")


def test_a_sealed_finger_cannot_also_be_trained_on(listed):
    write_table(listed / "flat.csv", LIVE_HEADING, "e,x,500,ann,train", "f,x,500,ann,sealed")
    with pytest.raises(TrainingError, match="finger ann is sealed"):
        load_corpus(listed)


def test_scanners_that_share_fingers_are_held_out_together_even_through_a_third(listed):
    rows = ["e,x,500,1,train", "f,y,500,1,train", "g,y,500,2,train", "h,z,500,2,train", "i,w,500,3,train"]
    write_table(listed / "live.csv", LIVE_HEADING, *rows)
    assert {one.source: one.fold for one in load_corpus(listed).live} == {"x": 0, "y": 0, "z": 0, "w": 1}


def test_kept_networks_serve_with_more_scanners_but_not_with_other_folds(listed):
    write_table(listed / "live.csv", LIVE_HEADING, "e,x,500,e,train")
    note_folds(load_corpus(listed), listed)
    write_table(listed / "flat.csv", LIVE_HEADING, "f,larger,500,f,train", "g,larger,500,g,train")
    corpus = load_corpus(listed)
    check_kept_networks(corpus, listed)
    moved = Corpus([replace(one, fold=1 - one.fold) for one in corpus.rolled], corpus.live)
    with pytest.raises(TrainingError, match="other fingers or folds"):
        check_kept_networks(moved, listed)


def test_each_fold_gets_its_own_kept_network_and_the_whole_gets_the_shipped_one(listed):
    use_kept_networks(load_corpus(listed), ModelFolder(listed / "out"), listed / "work")
    assert checksum(listed / "out" / NETWORK_FILE) == checksum(PACKAGE.path / NETWORK_FILE)
    for fold in "fold-0", "fold-1":
        assert checksum(listed / "work" / fold / NETWORK_FILE) == checksum(KEPT / f"{fold}.onnx")


def test_the_kept_networks_fit_the_real_prints(data):
    check_kept_networks(load_corpus(data))


def test_the_checksum_of_the_data_follows_images_and_labels_but_not_the_folder(listed):
    def checksum_of(folder):
        return data_checksum(load_corpus(folder).prints)

    first = checksum_of(listed)
    moved = listed.rename(listed.with_name("moved"))
    assert checksum_of(moved) == first
    (moved / "a").write_text("z")
    second = checksum_of(moved)
    (moved / "sd4.csv").write_text((moved / "sd4.csv").read_text().replace(",L,", ",R,"))
    assert len({first, second, checksum_of(moved)}) == 3


def test_faults_in_the_folder_are_named(listed):
    (listed / "b").unlink()
    with pytest.raises(TrainingError, match="b is listed, but cannot be read"):
        load_corpus(listed)
    write_table(listed / "sd4.csv", ROLLED_HEADING, "a,full,500,7,W,1", "b,full,500,7,W,2")
    with pytest.raises(TrainingError, match="finger 7 is in two folds"):
        load_corpus(listed)
    (listed / "sd4.csv").unlink()
    with pytest.raises(TrainingError, match=r"neither in sd4\.csv"):
        load_corpus(listed)


def test_mirroring_swaps_the_labels_of_loops(rolled):
    assert "".join(one.mirrored().labels[0] for one in rolled) == "ATRLW"
