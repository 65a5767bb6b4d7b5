"""Reports enrolments, one by one or as the summary of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fpd.cli.exits import finish
from fpd.cli.output import complain, counted, emit, say
from fpd.results import Enrolment, EnrolmentStatus, Finger, Refusal, advice_for


def show(enrolment: Enrolment, as_json: bool, files: Sequence[Path] = ()) -> None:
    if as_json:
        emit(enrolment)
        return
    if enrolment.status is EnrolmentStatus.ENROLLED:
        stored = counted(enrolment.impressions, "impression")
        partitions = " ".join(enrolment.partitions)
        say(f"Enrolled {enrolment.person}, {enrolment.finger}: {stored}, filed under {partitions}.", "green")
    else:
        say(f"Not enrolled: {_refusal(enrolment)}", "red")
    if len(files) > 1:
        for line in _skipped(enrolment, files):
            say(f"Left out {line}", "yellow")


def show_error(person: str, finger: Finger | None, reason: str, as_json: bool) -> None:
    if as_json:
        emit(status="error", person=person, finger=finger, partitions=[], duplicates=[], reason=reason)
    else:
        complain(reason)


@dataclass
class BatchSummary:
    as_json: bool
    enrolled: int = 0
    present: int = 0
    failed: bool = False
    refused: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)

    def count(self, enrolment: Enrolment, files: Sequence[Path] = ()) -> None:
        if self.as_json:
            emit(enrolment)
        if enrolment.status is EnrolmentStatus.ENROLLED:
            self.enrolled += 1
            self.left_out += _skipped(enrolment, files)
        elif enrolment.reason == Refusal.ALREADY_ENROLLED:
            self.present += 1
        else:
            # A print's own fault has advice for someone at a scanner, and these are files.
            self.refused.append(_refusal(enrolment, advises=not enrolment.skipped))

    def fail(self, person: str, finger: Finger | None, reason: str) -> None:
        if self.as_json:
            show_error(person, finger, reason, as_json=True)
        self.failed = True
        self.refused.append(f"{person}, {finger}: {reason}" if finger else f"{person}: {reason}")

    def pass_over(self, files: dict[Path, str]) -> None:
        for file, reason in files.items():
            if self.as_json:
                emit(file=file, status="skipped", reason=reason)
            self.left_out.append(f"{file}: {reason}")

    def finish(self) -> None:
        """A finger that was enrolled before is no refusal, so that a batch can be resumed."""
        if not self.as_json:
            present = f", {self.present:,} enrolled before (--replace renews them)" if self.present else ""
            say(f"{counted(self.enrolled, 'finger')} enrolled{present}, {len(self.refused):,} refused.")
            for line in self.left_out:
                say(f"Left out {line}", "yellow")
            for line in self.refused:
                say(f"Refused {line}", "red")
        finish(self.failed, refused=bool(self.refused))


def _refusal(enrolment: Enrolment, advises: bool = True) -> str:
    assert enrolment.reason is not None
    said = f"{enrolment.person}, {enrolment.finger}: {enrolment.reason.replace('_', ' ')}."
    others = "; ".join(f"{one.person}, {one.finger} (score {one.score:.0f})" for one in enrolment.duplicates)
    if any(one.person != enrolment.person for one in enrolment.duplicates):
        return f"{said} This print is enrolled as {others}."
    if others:  # which may be in the same request, and so not enrolled
        return f"{said} This is the same finger as {others}."
    return f"{said} {advice_for(enrolment.reason)}" if advises else said


def _skipped(enrolment: Enrolment, files: Sequence[Path]) -> list[str]:
    lines = []
    for one in enrolment.skipped:
        view = f"view {one.impression + 1} of {enrolment.person}, {enrolment.finger}"
        lines.append(f"{files[one.impression] if files else view}: {one.reason.replace('_', ' ')}")
    return lines
