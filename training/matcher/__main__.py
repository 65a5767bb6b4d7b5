"""A data folder in, the matcher's four networks written to fpd/match/models."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from fpd.match.patch import cut_patch
from training.matcher.descriptor import train_descriptor
from training.matcher.prints import load_prints
from training.matcher.quality import train_quality
from training.matcher.scorer import gather_lessons, train_scorer


def main(
    data: Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds live.csv and sd4.csv.")],
    scorers_only: Annotated[bool, typer.Option(help="Enough after a change to the kernels.")] = False,
) -> None:
    """Retrain the matcher in place. Each network learns with the others as they then are."""
    prints = load_prints(data)
    if not scorers_only:
        train_quality(prints).save("quality")
        templates = [one.template() for one in prints]
        patches = [cut_patch(template) for template in templates if template.is_enrollable]
        train_descriptor(patches).save("descriptor", np.float16)
    for name, lesson in gather_lessons(prints).items():
        train_scorer(lesson).save(name)


if __name__ == "__main__":
    typer.run(main)
