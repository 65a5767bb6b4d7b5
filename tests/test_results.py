import pytest

from fpd.results import MAX_PERSON_CHARS, BadRequest, Finger, Refusal, advice_for, person_id
from fpd.verdict import Reason


def test_a_finger_may_be_typed_in_any_case_and_with_any_separator():
    assert {Finger(text) for text in ("left-ring", "Left Ring", " LEFT_RING")} == {Finger.LEFT_RING}
    with pytest.raises(ValueError, match="left"):
        Finger("left")


def test_finger_positions_are_those_of_the_standard():
    assert [Finger(name).position for name in ("right-thumb", "left-index", "left-little")] == [1, 7, 10]


def test_both_spellings_of_an_accent_are_one_person():
    assert person_id("Zoe\u0308") == person_id("Zo\xeb")


@pytest.mark.parametrize("text", ["", " \t", "x" * (MAX_PERSON_CHARS + 1), "Zo\udceb"])
def test_an_unusable_id_is_refused(text):
    with pytest.raises(BadRequest):
        person_id(text)


def test_every_reason_has_advice_of_its_own():
    reasons = [reason.value for reason in (*Reason, *Refusal)]
    assert len({advice_for(reason) for reason in reasons}) == len(reasons)
