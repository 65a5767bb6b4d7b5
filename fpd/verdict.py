"""The five Henry classes, and what the classifier can say about a frame."""

from dataclasses import dataclass, field
from enum import StrEnum

from fpd.open_enum import OpenEnum


class HenryClass(StrEnum):
    """The classes of NIST Special Database 4. A left loop opens to the left of the image."""

    ARCH = "A"
    TENTED_ARCH = "T"
    LEFT_LOOP = "L"
    RIGHT_LOOP = "R"
    WHORL = "W"


CLASSES = tuple(HenryClass)  # the order of every probability vector
NATURAL_SHARES = (0.037, 0.029, 0.323, 0.313, 0.298)  # of people's fingers, in that order


class Status(OpenEnum):
    ACCEPTED = "accepted"  # one class
    AMBIGUOUS = "ambiguous"  # several classes remain
    REJECTED = "rejected"  # no usable print


class Reason(OpenEnum):
    """Why a frame is of no use, or why a person who was recognised is denied."""

    NO_FINGER = "no_finger"
    TOO_FAINT = "too_faint"
    TOO_WET = "too_wet"
    TOO_SMALL = "too_small"
    MOVE_UP = "move_up"
    MOVE_DOWN = "move_down"
    MOVE_LEFT = "move_left"
    MOVE_RIGHT = "move_right"
    NOT_A_FINGERPRINT = "not_a_fingerprint"
    SEVERAL_FINGERS = "several_fingers"
    WRONG_RESOLUTION = "wrong_resolution"
    SCRAMBLED = "scrambled"  # its rows are torn, shuffled or of a wrong length
    TOO_FEW_MINUTIAE = "too_few_minutiae"
    RESIDUE = "residue"  # it lies exactly where an earlier touch lay
    PAUSED = "paused"  # the reader, after too many unknown fingers
    NOT_YET_VALID = "not_yet_valid"
    NO_LONGER_VALID = "no_longer_valid"
    WRONG_READER = "wrong_reader"
    OUTSIDE_HOURS = "outside_hours"
    CLOCK_NOT_SET = "clock_not_set"
    OUT_OF_DATE = "out_of_date"  # a replica that may not know of a right that was taken away

    @property
    def advice(self) -> str:
        """What the person at the scanner should do about it."""
        return _ADVICE.get(self, "Try again.")

    @property
    def explained(self) -> str:
        """The reason in words, and its advice."""
        return f"{self.replace('_', ' ')}. {self.advice}"


_ADVICE = {
    Reason.NO_FINGER: "Place a finger on the scanner.",
    Reason.TOO_FAINT: "Press harder. If no finger is on the scanner, wipe it.",
    Reason.TOO_WET: "Dry the finger and press more lightly.",
    Reason.TOO_SMALL: "Lay the finger flat, so that more of it touches.",
    Reason.MOVE_UP: "Move the finger up.",
    Reason.MOVE_DOWN: "Move the finger down.",
    Reason.MOVE_LEFT: "Move the finger to the left.",
    Reason.MOVE_RIGHT: "Move the finger to the right.",
    Reason.NOT_A_FINGERPRINT: "No fingerprint ridges are visible. Use the pad of a clean finger.",
    Reason.SEVERAL_FINGERS: "Use one finger at a time. If you did, wipe the scanner.",
    Reason.WRONG_RESOLUTION: "The ridge spacing does not fit the scanner's dpi. Run `fpd calibrate`.",
    Reason.SCRAMBLED: "The image arrived damaged. Touch again. If it goes on, check the scanner's cable.",
    Reason.TOO_FEW_MINUTIAE: "Too little detail is visible. Lay the finger flat and press evenly.",
    Reason.RESIDUE: "That was the mark of an earlier touch. Wipe the scanner, and place the finger again.",
    Reason.PAUSED: "Too many unknown fingers were tried. Wait a moment.",
    Reason.NOT_YET_VALID: "Your access has not begun yet.",
    Reason.NO_LONGER_VALID: "Your access has ended.",
    Reason.WRONG_READER: "You have no access at this door.",
    Reason.OUTSIDE_HOURS: "You have no access at this time.",
    Reason.CLOCK_NOT_SET: "The clock is not set, and your access depends on it. Tell the staff.",
    Reason.OUT_OF_DATE: "This door has lost touch with the site. Tell the staff.",
}


@dataclass(frozen=True)
class Verdict:
    """`label` is the most probable class; `candidates` are the partitions to search, best first.

    A rejected verdict has only a `reason`. The others have everything else, but for `quality` if
    there was no image to rate, as for a standard record.
    """

    status: Status
    label: HenryClass | None = None
    candidates: tuple[HenryClass, ...] = ()
    probabilities: dict[HenryClass, float] = field(default_factory=dict)
    reason: Reason | None = None
    quality: int | None = None  # from 0 to 100; the lower, the likelier that a match is missed

    @classmethod
    def rejected(cls, reason: Reason) -> "Verdict":
        return cls(Status.REJECTED, reason=reason)
