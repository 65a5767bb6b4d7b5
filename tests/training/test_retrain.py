from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip("torch", reason="training needs PyTorch")

from fpd.classify.expert import SHIPPED_MODELS
from training import fingercode, orientation_net
from training.corpus import Corpus
from training.kept_networks import keep_networks, reuse_networks
from training.retrain import claim_networks, train_experts
from training.sample import Sample


def test_a_second_run_trains_only_what_the_first_left_unfinished(tmp_path, monkeypatch):
    corpus = Corpus([Sample(Path(), 500, "full", str(fold), ("L",), fold, None) for fold in (0, 1)], [], [])
    lessons = []

    def train(name, lesson, folder):
        lessons.append("".join(sample.finger for sample in lesson.rolled))
        (folder / f"{name}.onnx").write_text(lessons[-1])
        if len(lessons) == 2:
            raise MemoryError

    monkeypatch.setattr(orientation_net, "train", lambda *given: train("orientation-net", *given))
    monkeypatch.setattr(fingercode, "train", lambda *given: train("fingercode", *given))
    with pytest.raises(MemoryError):
        train_experts(corpus, tmp_path, ["fingercode", "orientation-net"], seed=0, jobs=1)
    assert len(list(tmp_path.glob("*/*"))) == 1
    train_experts(corpus, tmp_path, ["fingercode", "orientation-net"], seed=0, jobs=1)
    assert len(lessons) == 7
    assert {(path.parent.name, path.stem, path.read_text()) for path in tmp_path.glob("*/*")} == {
        (folder, name, fingers)
        for folder, fingers in [("all", "01"), ("fold-0", "1"), ("fold-1", "0")]
        for name in ("fingercode", "orientation-net")
    }


def test_kept_networks_serve_only_the_folds_that_they_were_trained_on(tmp_path):
    rolled = [Sample(Path(), 500, "full", str(n), ("L",), n % 2, None) for n in range(4)]
    for fold in "01":
        (tmp_path / f"old/fold-{fold}").mkdir(parents=True)
        (tmp_path / f"old/fold-{fold}/orientation-net.onnx").write_text(fold)
    keep_networks(Corpus(rolled, [], []), tmp_path / "old", tmp_path / "kept")

    moved = [replace(rolled[0], fold=1), *rolled[1:]]
    with pytest.raises(ValueError, match="other fingers or folds"):
        reuse_networks(Corpus(moved, [], []), tmp_path / "new", tmp_path / "kept")
    assert not (tmp_path / "new").exists()

    reuse_networks(Corpus(rolled[::-1], [], []), tmp_path / "new", tmp_path / "kept")
    shipped = (SHIPPED_MODELS / "orientation-net.onnx").read_bytes()
    found = {path.parent.name: path.read_bytes() for path in tmp_path.glob("new/*/*")}
    assert found == {"all": shipped, "fold-0": b"0", "fold-1": b"1"}


def test_networks_of_one_kind_do_not_pass_for_another(tmp_path):
    claim_networks(tmp_path, "full")
    claim_networks(tmp_path, "brief")
    (tmp_path / "all").mkdir()
    (tmp_path / "all/orientation-net.onnx").touch()
    claim_networks(tmp_path, "brief")
    with pytest.raises(ValueError, match="holds brief networks, not full ones"):
        claim_networks(tmp_path, "full")
    (tmp_path / "orientation-net.txt").unlink()
    with pytest.raises(ValueError, match="holds unknown networks"):
        claim_networks(tmp_path, "kept")
