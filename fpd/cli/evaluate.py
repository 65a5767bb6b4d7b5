"""`fpd evaluate`: a folder of an integrator's own prints in, the product's error rates on them out."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fpd.classify.settings import DEFAULT_BIN_ERROR, MAX_BIN_ERROR
from fpd.cli.enroll import IMAGE_SUFFIXES
from fpd.cli.options import Dpi, Json
from fpd.cli.output import complain, counted, emit, progress, progress_bar, say, table, warn
from fpd.evaluation.specimens import Specimen, find_specimens
from fpd.match.threshold import DEFAULT_FALSE_MATCH_RATE
from fpd.results import BadRequest

if TYPE_CHECKING:
    from fpd.classify.classifier import Classifier
    from fpd.evaluation.report import Classification, Examined, Matching, Partitioning, Rate, Report

PLOT_SUFFIXES = (".png", ".svg", ".pdf")
LAYOUTS = (
    "put the prints in folders named A, T, L, R and W, or name them FINGER_IMPRESSION, such as 101_1.png, "
    "with at least two fingers and two impressions in a folder"
)

app = typer.Typer()


@app.command()
def evaluate(
    folder: Annotated[
        Path,
        typer.Argument(
            metavar="DIR",
            exists=True,
            file_okay=False,
            help="Class folders (A, T, L, R, W), or images named FINGER_IMPRESSION, such as 101_1.png.",
        ),
    ],
    plot: Annotated[
        Path, typer.Option(metavar="FILE", dir_okay=False, help="Where the curves go: PNG, SVG or PDF.")
    ] = Path("fpd-evaluation.png"),
    bin_error: Annotated[
        float,
        typer.Option(min=0, max=MAX_BIN_ERROR, help="The measured bin error that you can tolerate."),
    ] = DEFAULT_BIN_ERROR,
    false_match_rate: Annotated[
        float, typer.Option(help="For each search; it sets the thresholds that are reported.")
    ] = DEFAULT_FALSE_MATCH_RATE,
    dpi: Dpi = 500,
    as_json: Json = False,
) -> None:
    """Measure classification and matching on prints from your own scanner."""
    if plot.suffix.lower() not in PLOT_SUFFIXES or not plot.parent.is_dir():
        raise typer.BadParameter("needs a PNG, SVG or PDF file in a folder that exists", param_hint="--plot")
    if not 0 < false_match_rate < 1:
        raise typer.BadParameter("must lie between 0 and 1", param_hint="--false-match-rate")
    found = [one for one in find_specimens(folder, IMAGE_SUFFIXES) if one.file.resolve() != plot.resolve()]
    specimens = [one for one in found if one.label or one.finger]
    if not specimens:
        raise BadRequest(f"{folder}: none of its {counted(len(found), 'image')} can be judged; {LAYOUTS}")
    for one in found:
        if not (one.label or one.finger):
            warn(f"{one.file}: left out, as its name gives neither a class nor a finger")

    from fpd.classify.classifier import Classifier
    from fpd.evaluation.report import make_report

    classifier = Classifier()
    prints = _examine_all(specimens, dpi, classifier)
    with progress_bar("Comparing") as advance:
        report = make_report(prints, classifier.floors, bin_error, false_match_rate, advance)
    if as_json:
        emit(report, unreadable=len(specimens) - len(prints))
    else:
        _show(report)
    if not (report.classification or report.partitioning or report.matching):
        raise BadRequest(f"{folder}: too few usable prints to measure anything; {LAYOUTS}")
    _draw(report, plot, as_json)
    if len(prints) < len(specimens):
        raise typer.Exit(1)


def _examine_all(specimens: list[Specimen], dpi: float, classifier: "Classifier") -> list["Examined"]:
    import cv2

    from fpd.evaluation.report import examine_specimen
    from sensor.images import ImageError, read_image

    cv2.setNumThreads(1)
    prints = []
    for specimen in progress(specimens, "Examining"):
        try:
            prints.append(examine_specimen(specimen, read_image(specimen.file, dpi), classifier))
        except ImageError as error:
            complain(str(error))
    return prints


def _draw(report: "Report", plot: Path, quiet: bool) -> None:
    if not find_spec("matplotlib"):
        warn("no plot was drawn, as matplotlib is missing; add the extra `plot`, or `pip install matplotlib`")
        return
    from fpd.evaluation.plots import draw_report

    draw_report(report, plot)
    if not quiet:
        _heading(f"The curves are in {plot}.")


def _heading(text: str) -> None:
    say("")
    say(text)


def _show(report: "Report") -> None:
    say(f"{counted(report.prints, 'print')}, {sum(report.rejected.values())} rejected.")
    for reason, count in report.rejected.items():
        say(f"  {count} {reason.replace('_', ' ')}: {reason.advice}")
    if report.classification:
        _show_classification(report.classification)
    if report.partitioning:
        _show_partitioning(report.partitioning)
    if report.matching:
        _show_matching(report.matching)


def _show_classification(found: "Classification") -> None:
    _heading(f"Accuracy: {found.accuracy:.1%} in five classes, {found.four_class_accuracy:.1%} in four.")
    answers = next(iter(found.confusion.values()))
    table(["true class", *answers], [[truth, *row.values()] for truth, row in found.confusion.items()])


def _show_partitioning(found: "Partitioning") -> None:
    _heading("Partitions: how often a search misses the right one, and how much of the gallery it reads.")
    rows = [[f"{row.setting:g}", f"{row.bin_error:.2%}", f"{row.penetration:.1%}"] for row in found.trades]
    table(["setting", "bin error", "penetration"], rows)
    say(f"Recommended: bin_error = {found.recommended_bin_error:g}", "green")


def _with_interval(rate: "Rate") -> str:
    return f"{rate.value:.2%} (95% interval {rate.low:.2%} to {rate.high:.2%})"


def _show_matching(found: "Matching") -> None:
    _heading(
        f"Matching: {found.same_finger_pairs:,} pairs of one finger, {found.other_finger_pairs:,} of two."
    )
    say(f"EER: {_with_interval(found.eer)}")
    say(f"FNMR at 0.1% FMR: {_with_interval(found.fnmr_at_fmr_1000)}")
    if found.rank_1 is not None:
        say(f"Rank-1, with one impression enrolled: {found.rank_1:.1%}")
    rows = [
        [f"{row.gallery_size:,}", f"{row.threshold:.0f}", f"{row.fmr:.3%}", f"{row.fnmr:.2%}"]
        for row in found.operating_points
    ]
    table(["templates", "threshold", "FMR", "FNMR"], rows)
