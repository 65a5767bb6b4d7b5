"""Probes in, the ones fit to enrol out, or the reason why not."""

from collections.abc import Sequence
from dataclasses import dataclass

from fpd.gallery.templates import Facts, Partitions
from fpd.match.comparison import compare
from fpd.match.probe import Probe
from fpd.match.template import Template
from fpd.match.threshold import SAME_FINGER_SCORE
from fpd.results import Refusal
from fpd.verdict import CLASSES, Reason


@dataclass(frozen=True)
class Impression:
    """A template on its way into the gallery."""

    template: Template
    partitions: Partitions
    model: str | None
    facts: Facts

    @classmethod
    def of(cls, probe: Probe) -> "Impression | Reason":
        if probe.template is None:
            return probe.verdict.reason or Reason.NO_FINGER
        if not probe.template.is_enrollable:
            return Reason.TOO_FEW_MINUTIAE
        facts = Facts(probe.template.to_bytes(), probe.flow, probe.verdict.probabilities)
        return cls(probe.template, probe.verdict.candidates or CLASSES, probe.model_version, facts)

    @classmethod
    def imported(cls, template: Template) -> "Impression | Reason":
        """A record holds no pattern to classify, so it is filed under every class."""
        if not template.is_enrollable:
            return Reason.TOO_FEW_MINUTIAE
        return cls(template, CLASSES, None, Facts(template.to_bytes()))


def objection(probe: Probe, earlier: Sequence[Probe]) -> Reason | Refusal | None:
    """Why a touch cannot join those that a live enrolment has accepted so far."""
    impression = Impression.of(probe)
    if isinstance(impression, Reason):
        return impression
    accepted = [other.template for other in earlier if other.template is not None]
    if accepted and not _linked([impression.template], accepted):
        return Refusal.DIFFERENT_FINGERS
    return None


def of_one_finger(groups: Sequence[Sequence[Template]]) -> bool:
    """Whether matches join all the groups, each known to be of one finger.

    A chain is enough: the two sides of a finger need not overlap if the middle matches both.
    """
    frontier, apart = list(groups[:1]), list(groups[1:])
    while frontier and apart:
        reached = frontier.pop()
        links = [_linked(group, reached) for group in apart]
        frontier += [group for group, link in zip(apart, links, strict=True) if link]
        apart = [group for group, link in zip(apart, links, strict=True) if not link]
    return not apart


def _linked(these: Sequence[Template], those: Sequence[Template]) -> bool:
    return any(
        compare(one, other) >= SAME_FINGER_SCORE or compare(other, one) >= SAME_FINGER_SCORE
        for one in these
        for other in those
    )
