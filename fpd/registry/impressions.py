"""Which probes are fit to enrol, and whether they are of one finger."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from fpd.gallery.templates import Features, Partitions
from fpd.match.comparison import compare
from fpd.match.entry import Query, make_query
from fpd.match.joining import SURE_SCORE
from fpd.match.probe import Probe
from fpd.match.template import Template
from fpd.match.threshold import SAME_FINGER_SCORE
from fpd.registry.coverage import ENOUGH_CELLS, covered_cells, hint_after, is_from_a_small_sensor
from fpd.results import MAX_IMPRESSIONS, Refusal
from fpd.verdict import CLASSES, Reason

USUAL_TOUCHES = 3
MOST_TOUCHES = 6  # on a small sensor: the middle, four sides, and one to spare
MAX_GROUPS = 7


@dataclass(frozen=True)
class Impression:
    """A template on its way into the gallery."""

    template: Template
    partitions: Partitions
    model: str | None
    features: Features

    @cached_property
    def query(self) -> Query:
        return make_query(self.template)

    @cached_property
    def entry(self) -> bytes:
        return self.query.entry

    @classmethod
    def of(cls, probe: Probe) -> "Impression | Reason":
        if probe.template is None:
            return probe.verdict.reason or Reason.NO_FINGER
        if not probe.flow:
            return cls.imported(probe.template)
        if not probe.template.is_enrollable:
            return Reason.TOO_FEW_MINUTIAE
        features = Features(probe.template.to_bytes(), probe.flow, probe.verdict.probabilities)
        return cls(probe.template, probe.verdict.candidates or CLASSES, probe.model_version, features)

    @classmethod
    def imported(cls, template: Template) -> "Impression | Reason":
        """A record holds no pattern to classify, so it is filed under every class."""
        if not template.is_enrollable:
            return Reason.TOO_FEW_MINUTIAE
        return cls(template, CLASSES, None, Features(template.to_bytes()))


class LiveImpressions:
    """The usable touches of a live enrolment, in groups of one finger each. A stray one stays alone.

    If the person is `guided` and the sensor is small, more are needed until they cover enough skin.
    """

    def __init__(self, guided: bool = False) -> None:
        self.needed = USUAL_TOUCHES
        self.hint: str | None = None  # which part of the finger to show next
        self._guided = guided
        self._groups: list[list[Probe]] = []  # the latest to grow is last

    @property
    def agreeing(self) -> list[Probe]:
        """The largest group. Of equals it is the latest, since a stray touch is most often the first."""
        return max(reversed(self._groups), key=len, default=[])

    def add(self, probe: Probe) -> Reason | Refusal | None:
        """Gives the reason if the touch has not brought the enrolment further."""
        impression = Impression.of(probe)
        if isinstance(impression, Reason):
            return impression
        before = len(self.agreeing)
        if before < USUAL_TOUCHES:
            self._regroup(probe, impression.template)
        elif _linked([impression.template], _templates(self.agreeing), SURE_SCORE):
            # The person may have left by now, so the finger is settled, and no other can outgrow it.
            self._groups = [[*self.agreeing, probe]]
        if self._guided:
            self._guide(_templates(self.agreeing))
        return None if len(self.agreeing) > before else Refusal.DIFFERENT_FINGERS

    def _regroup(self, probe: Probe, template: Template) -> None:
        joined = []
        apart = []
        for group in self._groups:
            if _linked([template], _templates(group)):
                joined += group
            else:
                apart.append(group)
        # The next touch may link all the groups, and a finger has room for only so many impressions.
        while apart and (
            len(apart) == MAX_GROUPS or len(joined) + sum(map(len, apart)) + 2 > MAX_IMPRESSIONS
        ):
            apart.remove(min(apart, key=len))
        self._groups = [*apart, [*joined, probe]]

    def _guide(self, templates: list[Template]) -> None:
        wants_more = (
            len(templates) < MOST_TOUCHES
            and all(map(is_from_a_small_sensor, templates))
            and covered_cells(templates) < ENOUGH_CELLS
        )
        self.needed = MOST_TOUCHES if wants_more else min(max(len(templates), USUAL_TOUCHES), MOST_TOUCHES)
        self.hint = hint_after(len(templates)) if wants_more else None
        if self.hint and len(templates) >= USUAL_TOUCHES:
            self.hint += " Or wait, and those so far are enrolled."


def of_one_finger(groups: Sequence[Sequence[Template]]) -> bool:
    """Whether matches join all the groups, each known to be of one finger.

    A chain is enough: the two sides of a finger need not overlap if the middle matches both.
    """
    frontier = list(groups[:1])
    apart = list(groups[1:])
    while frontier and apart:
        reached = frontier.pop()
        links = [_linked(group, reached) for group in apart]
        frontier += [group for group, link in zip(apart, links, strict=True) if link]
        apart = [group for group, link in zip(apart, links, strict=True) if not link]
    return not apart


def _templates(probes: Sequence[Probe]) -> list[Template]:
    return [one.template for one in probes if one.template]


def _linked(these: Sequence[Template], those: Sequence[Template], needed: float = SAME_FINGER_SCORE) -> bool:
    return any(
        compare(one, other) >= needed or compare(other, one) >= needed for one in these for other in those
    )
