"""Works out the figures that `fpd evaluate` shows."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpd.classify.classifier import Classifier
from fpd.classify.decision import Floors
from fpd.evaluation.classes import Binning, ClassSetCounts
from fpd.evaluation.errors import Curve, Trials
from fpd.evaluation.matching import KnownPrint, compare_pairs, identification_rates, search_ranks
from fpd.evaluation.resampling import INTERVAL_TAIL
from fpd.evaluation.specimens import Specimen
from fpd.evaluation.trade import Trade, against_labels, recommend, trades
from fpd.match.extraction import extract_template
from fpd.match.template import Template
from fpd.match.threshold import threshold
from fpd.ridges.memory import room_for
from fpd.ridges.ridge_map import map_ridges
from fpd.verdict import CLASSES, HenryClass, Reason, Status, Verdict
from sensor.frame import Frame

GALLERY_SIZES = (1, 1_000, 100_000)  # for which the thresholds are reported
DET_POINTS = 60  # enough for a smooth plot
REJECTED = "rejected"
_ARCHES = {HenryClass.ARCH, HenryClass.TENTED_ARCH}  # one class, when there are four


class ExaminedSpecimen(NamedTuple):
    """What the product made of one print."""

    specimen: Specimen
    verdict: Verdict
    template: Template | None  # None if a search would answer `retry`
    merits: NDArray[np.float64]  # as in Assessment


@dataclass(frozen=True)
class Partitioning:
    """What each `bin_error` setting loses and saves."""

    trades: list[Trade]
    recommended_bin_error: float
    prints: int


@dataclass(frozen=True)
class Classification:
    """How often the label is right. A rejection counts as wrong."""

    prints: int
    accuracy: float
    four_class_accuracy: float
    confusion: dict[str, dict[str, int]]  # by true class, then by answer


@dataclass(frozen=True)
class Rate:
    """An error rate, with the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class OperatingPoint:
    """The error rates at the threshold that a gallery of this size gets."""

    gallery_size: int
    threshold: float
    fmr: float
    fnmr: float


@dataclass(frozen=True)
class Matching:
    """How well the matcher tells the fingers apart."""

    same_finger_pairs: int
    other_finger_pairs: int
    eer: Rate
    fnmr_at_fmr_1000: Rate
    rank_1: float | None
    operating_points: list[OperatingPoint]
    det: list[tuple[float, float]]  # FMR and FNMR
    cmc: list[float]  # the rates of identification, from rank 1
    prints: int  # in the pairs
    fingers: int  # in the pairs
    searches: int  # behind `rank_1` and `cmc`


@dataclass(frozen=True)
class Evaluation:
    """All figures for a folder of prints. A part is None if the prints can't show it."""

    prints: int
    rejected: dict[Reason, int]
    classification: Classification | None
    partitioning: Partitioning | None
    matching: Matching | None


def examine_specimen(specimen: Specimen, frame: Frame, classifier: Classifier) -> ExaminedSpecimen:
    """Classify a print and extract its template, as a search would."""
    with room_for(frame):  # the arrays are freed when `_examine` returns, in time to be given back
        return _examine(specimen, frame, classifier)


def _examine(specimen: Specimen, frame: Frame, classifier: Classifier) -> ExaminedSpecimen:
    ridge_map = map_ridges(frame)
    assessment = classifier.assess(ridge_map)
    if assessment.verdict.status is Status.REJECTED:
        return ExaminedSpecimen(specimen, assessment.verdict, None, assessment.merits)
    template = extract_template(ridge_map, assessment.flow)
    usable = template if template.is_searchable else None
    return ExaminedSpecimen(specimen, assessment.verdict, usable, assessment.merits)


def make_report(
    prints: Sequence[ExaminedSpecimen],
    floors: Floors,
    tolerated_bin_error: float,
    false_match_rate: float,
    progress: Callable[[int, int], None] | None = None,
) -> Evaluation:
    """Measure whatever the prints' classes and fingers allow."""
    reasons = [one.verdict.reason or Reason.TOO_FEW_MINUTIAE for one in prints if one.template is None]
    answers = [(one.specimen.label, one.verdict.label) for one in prints if one.specimen.label]
    classified = [one for one in prints if one.verdict.label]
    known_prints = [
        KnownPrint(one.specimen.scanner, one.specimen.finger, one.template)
        for one in prints
        if one.specimen.finger
    ]
    return Evaluation(
        prints=len(prints),
        rejected=dict(Counter(reasons)),
        classification=_classification(answers),
        partitioning=_partitioning(classified, floors, tolerated_bin_error),
        matching=_matching(known_prints, false_match_rate, progress),
    )


def _classification(answers: list[tuple[HenryClass, HenryClass | None]]) -> Classification | None:
    """Score pairs of a true class and an answer."""
    if not answers:
        return None
    right = sum(truth == answer for truth, answer in answers)
    other_arch = sum({truth, answer} == _ARCHES for truth, answer in answers)
    counts = Counter(answers)
    confusion: dict[str, dict[str, int]] = {}
    for truth in CLASSES:
        confusion[truth] = {answer or REJECTED: counts[truth, answer] for answer in (*CLASSES, None)}
    return Classification(
        prints=len(answers),
        accuracy=right / len(answers),
        four_class_accuracy=(right + other_arch) / len(answers),
        confusion=confusion,
    )


def _class_sets(prints: list[ExaminedSpecimen], floor: float) -> NDArray[np.bool_]:
    return np.array([one.merits for one in prints]) >= floor


def _partitioning(prints: list[ExaminedSpecimen], floors: Floors, tolerated: float) -> Partitioning | None:
    """Measure by pairs of one finger if there are any, since that is what a search meets; else by labels."""
    by_pairs = _partitioning_by_pairs([one for one in prints if one.specimen.finger], floors, tolerated)
    if by_pairs:
        return by_pairs
    return _partitioning_by_labels([one for one in prints if one.specimen.label], floors, tolerated)


def _partitioning_by_pairs(
    prints: list[ExaminedSpecimen], floors: Floors, tolerated: float
) -> Partitioning | None:
    fingers = [str(one.specimen.finger) for one in prints]
    scanners = [one.specimen.scanner for one in prints]
    finger_count = len(set(fingers))
    has_pairs_of_one_finger = finger_count < len(prints)
    has_pairs_of_two_fingers = finger_count > len(set(scanners))
    if not (has_pairs_of_one_finger and has_pairs_of_two_fingers):
        return None

    def measure(setting: float) -> Binning:
        return ClassSetCounts.of(_class_sets(prints, floors.at(setting)), fingers, scanners).binning()

    measured = trades(measure)
    return Partitioning(measured, recommend(measured, finger_count, tolerated), len(prints))


def _partitioning_by_labels(
    prints: list[ExaminedSpecimen], floors: Floors, tolerated: float
) -> Partitioning | None:
    if not prints:
        return None
    labels = [CLASSES.index(one.specimen.label) for one in prints]

    def measure(setting: float) -> Binning:
        return against_labels(_class_sets(prints, floors.at(setting)), labels)

    measured = trades(measure)
    return Partitioning(measured, recommend(measured, len(prints), tolerated), len(prints))


def _rate(trials: Trials, measure: Callable[[Curve], float], repeats: int) -> Rate:
    """Measure a rate and its interval.

    Resampling finds no error that the sample lacks, so the interval reaches at least the binomial bound for
    none in `repeats` trials: a finger's impressions after its first, as its pairs are not independent.
    """
    low, high = trials.interval(measure)
    bound_for_no_errors = 1 - INTERVAL_TAIL ** (1 / repeats)
    return Rate(measure(trials.curve()), low, max(high, bound_for_no_errors))


def _operating_point(curve: Curve, gallery_size: int, false_match_rate: float) -> OperatingPoint:
    score = threshold(gallery_size, false_match_rate)
    fmr, fnmr = curve.at_threshold(score)
    return OperatingPoint(gallery_size, score, fmr, fnmr)


def _matching(
    prints: list[KnownPrint], false_match_rate: float, progress: Callable[[int, int], None] | None
) -> Matching | None:
    trials = compare_pairs(prints, progress)
    if not (trials.mates and trials.strangers):
        return None
    curve = trials.curve()
    det_fmrs = np.geomspace(1 / trials.strangers, 1, DET_POINTS).tolist()
    ranks = search_ranks(prints)
    cmc = identification_rates(ranks)
    usable = [one for one in prints if one.template is not None]
    finger_count = len({one.finger for one in usable})
    repeats = len(usable) - finger_count
    return Matching(
        same_finger_pairs=trials.mates,
        other_finger_pairs=trials.strangers,
        eer=_rate(trials, Curve.equal_error_rate, repeats),
        fnmr_at_fmr_1000=_rate(trials, lambda curve: curve.fnmr_at(1 / 1000), repeats),
        rank_1=cmc[0] if cmc else None,
        operating_points=[_operating_point(curve, size, false_match_rate) for size in GALLERY_SIZES],
        det=[(fmr, curve.fnmr_at(fmr)) for fmr in det_fmrs],
        cmc=cmc,
        prints=len(usable),
        fingers=finger_count,
        searches=len(ranks),
    )
