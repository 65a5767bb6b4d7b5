"""Two templates in, their score out."""

from fpd.match.entry import make_entry, make_query
from fpd.match.scoring import score
from fpd.match.template import Template


def compare(probe: Template, enrolled: Template) -> float:
    """The score that a search gives the pair. Swapping the two changes it a little."""
    return float(score(make_query(probe).examine([make_entry(enrolled)]))[0])
