"""The table of training steps: what each makes, from which prints, and with which other models."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.util import find_spec

from fpd.defaults import EXPERTS
from training.corpus import Corpus
from training.errors import TrainingError
from training.requirements import (
    class_shortage,
    flat_mates_shortage,
    fusion_shortage,
    mates_shortage,
    rolled_mates_shortage,
    unscored_shortage,
)
from training.training_set import Size

# The modules that trainers import, and the extra of pyproject.toml that installs each.
EXTRAS = {"torch": "train", "onnx": "train", "scipy": "train", "joblib": "train", "nbis": "bench"}


@dataclass(frozen=True)
class Step:
    name: str
    trainer: str  # a module with `train(training_set, folder)`
    files: tuple[str, ...]  # that it makes, relative to the package
    prints: Callable[[Corpus], Corpus]
    shortage: Callable[[Corpus, Size], str | None]
    built_on: tuple[str, ...] = ()  # the steps whose models it runs
    by_fold: bool = False  # it is also trained without each fold, to be measured
    needs_nbis: bool = False


def _expert(name: str, suffix: str, prints: Callable[[Corpus], Corpus], *built_on: str) -> Step:
    trainer = f"training.experts.{name.replace('-', '_')}"
    files = (f"classify/models/{name}{suffix}",)
    return Step(name, trainer, files, prints, class_shortage, built_on, by_fold=True)


def _matcher(name: str, module: str, networks: list[str], *built_on: str, needs_nbis: bool = False) -> Step:
    trainer = f"training.matcher.{module}"
    files = tuple(f"match/models/{network}.npz" for network in networks)
    prints = Corpus.for_the_matcher
    return Step(name, trainer, files, prints, mates_shortage, ("restorer", *built_on), needs_nbis=needs_nbis)


RESTORER = Step(
    "restorer",
    "training.restorer.network",
    ("ridges/models/restorer.onnx",),
    Corpus.never_scored,
    unscored_shortage,
)
TWO_FINGERS = Step(
    "two-fingers",
    "training.fingers.network",
    ("quality/models/two-fingers.onnx",),
    Corpus.never_scored,
    unscored_shortage,
)
ORIENTATION_NET = _expert("orientation-net", ".onnx", Corpus.everything, "restorer")
EXPERT_STEPS = (
    _expert("variance-graph", ".npz", Corpus.labelled),
    _expert("region-knn", ".npz", Corpus.labelled),
    _expert("recursive-net", ".onnx", Corpus.everything),
    _expert("dynamic-masks", ".npz", Corpus.labelled),
    _expert("fingercode", ".onnx", Corpus.labelled),
    ORIENTATION_NET,
)
FUSION = Step(
    "fusion",
    "training.fusion",
    ("classify/models/fusion.json", "classify/models/fusion-stack.npz", "classify/models/decision.json"),
    Corpus.at_full_resolution,
    fusion_shortage,
    built_on=("restorer", "two-fingers", *EXPERTS),
    by_fold=True,
)
MATCHER_STEPS = (
    # Its labels come from matching. Since it is first, that is always done by the shipped matcher.
    _matcher("minutia-quality", "quality", ["quality"], "minutia-quality", "descriptor", "image-scorer"),
    _matcher(
        "descriptor",
        "descriptor",
        ["descriptor"],
        *("minutia-quality", "descriptor", "image-scorer"),  # the shipped ones find its pairs of minutiae
        needs_nbis=True,
    ),
    _matcher("image-scorer", "scorer", ["score", "ridge_score"], "minutia-quality", "descriptor"),
    Step(
        "centroids",
        "training.matcher.centroids",
        ("match/models/centroids.npz",),
        Corpus.rolled_at_full_resolution,
        rolled_mates_shortage,
        built_on=("restorer", "minutia-quality", "descriptor"),
    ),
    _matcher("record-quality", "record_quality", ["record_quality"], "minutia-quality", needs_nbis=True),
    _matcher(
        "record-scorers",
        "record_scorer",
        ["image_record_score", "record_record_score"],
        *("minutia-quality", "descriptor", "record-quality"),
        needs_nbis=True,
    ),
)
PRINT_QUALITY = Step(
    "print-quality",
    "training.print_quality",
    ("quality/models/print-quality.json",),
    Corpus.unlabelled,
    flat_mates_shortage,
    built_on=("restorer", "minutia-quality", "descriptor", "image-scorer"),
)

# In the order in which they run.
STEPS = {
    step.name: step for step in (RESTORER, TWO_FINGERS, *EXPERT_STEPS, FUSION, *MATCHER_STEPS, PRINT_QUALITY)
}
MODEL_FILES = [file for step in STEPS.values() for file in step.files]
CHOICES = {name: [step] for name, step in STEPS.items()} | {
    "fusion": [*EXPERT_STEPS, FUSION],  # it learns from held-out experts, which are not shipped
    "matcher": list(MATCHER_STEPS),
}


def choose_steps(names: Sequence[str]) -> list[Step]:
    """All of them, if none is named."""
    for name in names:
        if name not in CHOICES:
            raise TrainingError(f"there is no model {name!r}. Choose from {', '.join(CHOICES)}")
    return [step for step in STEPS.values() if not names or any(step in CHOICES[name] for name in names)]


def _missing_modules(step: Step) -> list[str]:
    wanted = [module for module in EXTRAS if module != "nbis" or step.needs_nbis]
    return [module for module in wanted if find_spec(module) is None]


def check_steps(steps: Sequence[Step], corpus: Corpus, size: Size) -> None:
    """Names everything that any of the steps lacks, so that none fails after hours of the others."""
    lacking: dict[str, list[str]] = {}
    for step in steps:
        needs = [f"the module {m}: run pip install -e '.[{EXTRAS[m]}]'" for m in _missing_modules(step)]
        shortage = step.shortage(step.prints(corpus), size)
        for need in [*needs, shortage] if shortage else needs:
            lacking.setdefault(need, []).append(step.name)
    if lacking:
        lines = [f"  {', '.join(names)}: needs {need}" for need, names in lacking.items()]
        raise TrainingError("\n".join(["nothing was trained. Mend these, or choose with --model:", *lines]))
