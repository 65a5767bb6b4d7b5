from pathlib import Path
from unittest.mock import patch

import pytest

from fpd.classify.classifier import Classifier
from fpd.engine.pipeline import examine
from fpd.evaluation.report import examine_specimen
from fpd.evaluation.specimens import Specimen
from sensor.synthetic.prints import draw_blank, draw_print

SPECIMEN = Specimen(Path("print.png"))


def test_the_experts_are_asked_once_for_a_print():
    classifier = Classifier()
    with patch.object(classifier.ensemble, "vote", wraps=classifier.ensemble.vote) as vote:
        examined = examine_specimen(SPECIMEN, draw_print("L", 1), classifier)
    assert vote.call_count == 1
    assert examined.merits.argmax() == 2  # the left loop


@pytest.mark.parametrize("frame", [draw_print("W", 1), draw_blank()], ids=["print", "blank"])
def test_a_specimen_gets_the_verdict_and_template_that_a_search_would(frame):
    classifier = Classifier()
    examined = examine_specimen(SPECIMEN, frame, classifier)
    probe = examine(frame, classifier)
    assert examined.verdict == probe.verdict
    assert (examined.template and examined.template.to_bytes()) == (
        probe.template and probe.template.to_bytes()
    )
