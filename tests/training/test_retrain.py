from pathlib import Path

import pytest

pytest.importorskip("torch", reason="training needs PyTorch")

from training import fingercode, orientation_net
from training.corpus import Corpus
from training.retrain import train_experts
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
