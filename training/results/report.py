"""Brings docs/accuracy.md up to date, from the held-out models of a run."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from fpd.classify.classifier import Classifier
from fpd.classify.decision import Floors
from fpd.classify.fusion import Fusion
from training.class_sets import Touches
from training.corpus import Corpus
from training.results import live, rolled
from training.results.page import Table, fill
from training.results.robustness import robustness
from training.results.scores import Scores
from training.training_set import held_out_classifier
from training.votes import FoldVotes, vote_on_fold, vote_on_hard_touches

CHANGED_PART = "live.csv test"  # the prints that the table of robustness changes


def _held_out_scanners(fold: FoldVotes, models: Path) -> Iterator[live.Scanner]:
    fusion = Fusion.load(models)
    hard = vote_on_hard_touches(tuple(one.listed for one in fold.live), models, seed=0)
    for name in {one.listed.source for one in fold.live}:
        real = [one for one in fold.live if one.listed.source == name]
        if not all(one.fault for one in real):
            touches = Touches.of(real + [one for one in hard if one.listed.source == name], fusion)
            yield live.Scanner(name, len(real), touches, Floors.load(models))


def _live_tables(votes: Mapping[int, FoldVotes], models: Mapping[int, Path]) -> dict[str, Table]:
    scanners = [scanner for fold in models for scanner in _held_out_scanners(votes[fold], models[fold])]
    if not scanners:
        return {}
    scanners.sort(key=lambda scanner: scanner.name)
    tables = {"scanners": live.binning(scanners), "settings": live.settings(scanners)}
    to_change = [
        one.listed for fold in votes.values() for one in fold.live if one.listed.part == CHANGED_PART
    ]
    if to_change:
        classifiers = {fold: Classifier(models=folder) for fold, folder in models.items()}
        tables["robustness"] = robustness(to_change, classifiers)
    return tables


def write_results(corpus: Corpus, work: Path, docs: Path) -> None:
    """Every print is scored by models that were trained without its fold."""
    models = {fold: held_out_classifier(work, fold) for fold in corpus.folds}
    prints = corpus.at_full_resolution().prints
    votes = {
        fold: vote_on_fold(tuple(listed for listed in prints if listed.fold == fold), folder, seed=None)
        for fold, folder in models.items()
    }
    scores = Scores(
        votes={fold: votes[fold] for fold in corpus.scored_folds},
        fusions={fold: Fusion.load(models[fold]) for fold in corpus.scored_folds},
    )
    tables = {
        "headline": rolled.headline(scores),
        "experts": rolled.experts(scores),
        "confusion": rolled.confusion(scores),
        "calibration": rolled.calibration(scores),
    }
    fill(docs / "accuracy.md", tables | _live_tables(votes, models))
    (docs / "images").mkdir(exist_ok=True)
    rolled.plot_rejection(scores, docs / "images" / "accuracy-rejection.png")
