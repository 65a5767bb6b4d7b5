"""A report in, one picture of its curves out. Needs matplotlib, which is the extra `plot`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from fpd.evaluation.report import Classification, Matching, Partitioning, Report

PANEL_INCHES = 4.4


def _in_percent(axes: Axes, *which: str) -> None:
    for name in which:
        getattr(axes, f"{name}axis").set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:g}%"))
    axes.grid(alpha=0.3)


def _confusion(classification: Classification, axes: Axes) -> None:
    table = classification.confusion
    counts = [list(row.values()) for row in table.values()]
    axes.imshow(counts, cmap="Blues", vmax=2 * max(map(max, counts)))
    for y, row in enumerate(counts):
        for x, count in enumerate(row):
            axes.text(x, y, str(count), ha="center", va="center")
    axes.set_xticks(range(len(counts[0])), list(next(iter(table.values()))))
    axes.set_yticks(range(len(counts)), list(table))
    axes.set(title=f"Classes: {classification.accuracy:.1%} right", xlabel="answer", ylabel="true class")


def _trade(partitioning: Partitioning, axes: Axes) -> None:
    settings = {(trade.penetration, trade.bin_error): trade.setting for trade in partitioning.trades}
    axes.plot(*zip(*settings, strict=True), "o-")
    for place, setting in settings.items():
        axes.annotate(f"{setting:g}", place, xytext=(4, 5), textcoords="offset points", fontsize=8)
    title = f"bin_error settings: {partitioning.recommended_bin_error:g} recommended"
    axes.set(title=title, xlabel="penetration", ylabel="bin error")
    _in_percent(axes, "x", "y")


def _det(matching: Matching, axes: Axes) -> None:
    axes.semilogx(*zip(*matching.det, strict=True), drawstyle="steps-post", clip_on=False)
    axes.set_yscale("symlog", linthresh=0.001)  # so that no misses at all can be shown
    axes.set(title=f"DET: EER {matching.eer.value:.2%}", xlabel="FMR", ylabel="FNMR", ylim=(0, 1))
    _in_percent(axes, "x", "y")


def _cmc(matching: Matching, axes: Axes) -> None:
    axes.plot(range(1, len(matching.cmc) + 1), matching.cmc, "o-", clip_on=False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.set(title="CMC", xlabel="rank", ylabel="identified", ylim=(min([0.9, *matching.cmc]) - 0.01, 1))
    _in_percent(axes, "y")


def draw_report(report: Report, file: Path) -> None:
    """The report has at least one part. The file's ending chooses the format; ValueError if none."""
    panels: list[Callable[[Axes], None]] = []
    if report.classification:
        panels.append(partial(_confusion, report.classification))
    if report.partitioning:
        panels.append(partial(_trade, report.partitioning))
    if report.matching:
        panels += [partial(_det, report.matching), partial(_cmc, report.matching)]
    figure = Figure((PANEL_INCHES * len(panels), PANEL_INCHES), layout="constrained")
    for number, panel in enumerate(panels, 1):
        panel(figure.add_subplot(1, len(panels), number))
    figure.savefig(file, dpi=120)
