"""What the training commands share on their command lines."""

from pathlib import Path
from typing import Annotated

import typer

Data = Annotated[Path, typer.Argument(exists=True, file_okay=False, help="Holds sd4.csv, or NIST's figs_*.")]
