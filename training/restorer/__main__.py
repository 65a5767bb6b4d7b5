"""A data folder in, the restorer written to fpd/classify/models."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from fpd.classify.expert import SHIPPED_MODELS
from sensor.images import read_image
from training.corpus import unscored_prints
from training.restorer.network import Recipe, fit, save
from training.restorer.originals import original
from training.retrain import use_one_thread

LEAST_PRINTS = 100


def main(
    data: Annotated[
        Path, typer.Argument(exists=True, file_okay=False, help="Holds sd4.csv, or NIST's figs_*.")
    ],
) -> None:
    """Retrain the restorer in place, on the fingers that no figure is measured on."""
    use_one_thread()
    try:
        prints = unscored_prints(data)
        if len(prints) < LEAST_PRINTS:
            raise ValueError(
                f"{data}: needs {LEAST_PRINTS} prints of fingers that are never scored, but has {len(prints)}"
            )
        originals = [
            original(read_image(p.file, p.dpi), p.source == "thinned")
            for p in track(prints, "Mapping ridges")
        ]
    except ValueError as error:
        raise typer.BadParameter(str(error)) from error
    save(fit(originals, Recipe()), SHIPPED_MODELS)


if __name__ == "__main__":
    typer.run(main)
