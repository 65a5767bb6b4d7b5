from dataclasses import replace

import pytest

from fpd.defaults import EXPERTS
from training import steps
from training.corpus import Corpus
from training.errors import TrainingError
from training.steps import check_steps, choose_steps
from training.training_set import Size


@pytest.fixture
def two_folds(rolled):
    return Corpus(rolled + [replace(one, finger=f"{one.finger}2", fold=1) for one in rolled], [])


def test_the_fusion_brings_its_experts_along():
    assert {step.name for step in choose_steps(["fusion"])} == {*EXPERTS, "fusion"}


def test_steps_run_in_the_order_of_the_table():
    assert [step.name for step in choose_steps(["descriptor", "restorer"])] == ["restorer", "descriptor"]


def test_an_unknown_model_gets_the_list_of_models():
    with pytest.raises(TrainingError, match=r"no model 'knn'\. Choose from restorer, "):
        choose_steps(["knn"])


def test_everything_that_is_lacking_is_named_at_once(two_folds, monkeypatch):
    monkeypatch.setattr(steps, "find_spec", lambda module: None if module == "nbis" else module)
    check_steps(choose_steps(["fusion"]), two_folds, Size.FULL)
    with pytest.raises(TrainingError) as raised:
        check_steps(choose_steps([]), two_folds, Size.FULL)
    _, unscored, mates, package, rolled_mates = str(raised.value).splitlines()
    assert "restorer, two-fingers: needs 100 rolled prints" in unscored
    assert "needs 25 fingers with two impressions in live.csv or flat.csv" in mates
    assert "centroids: needs 25 fingers with two impressions among the `full` rolled prints" in rolled_mates
    assert "descriptor, record-quality, record-scorers: needs the module nbis" in package


def test_a_class_that_only_one_fold_has_is_refused(two_folds):
    with pytest.raises(TrainingError, match="outside fold 0 there is no W"):
        check_steps(choose_steps(["region-knn"]), Corpus(two_folds.rolled[:-1], []), Size.FULL)
