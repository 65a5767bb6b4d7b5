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
    axes.set(
        title=f"Classes: {classification.accuracy:.1%} of {classification.prints:,} right",
        xlabel="answer",
        ylabel="true class",
    )


def _trade(partitioning: Partitioning, axes: Axes) -> None:
    trades = partitioning.trades
    errors = [trade.bin_error for trade in trades]
    axes.plot([trade.penetration for trade in trades], errors, color="silver")
    for trade in trades:
        axes.plot(
            trade.penetration, trade.bin_error, "o", label=f"{trade.setting:g}", clip_on=False, zorder=3
        )
    axes.legend(title="setting", loc="upper right", fontsize=8)
    title = f"bin_error settings: {partitioning.recommended_bin_error:g} recommended"
    axes.set(title=title, xlabel="penetration", ylabel="bin error", ylim=(0, max(0.01, 1.1 * max(errors))))
    _in_percent(axes, "x", "y")


def _det(matching: Matching, axes: Axes) -> None:
    axes.semilogx(*zip(*matching.det, strict=True), drawstyle="steps-post", lw=3, clip_on=False, zorder=3)
    axes.set_yscale("symlog", linthresh=0.001)  # so that no misses at all can be shown
    eer = matching.eer
    title = f"DET: EER {eer.value:.2%} ({eer.low:.1%} to {eer.high:.1%})"
    axes.set(title=title, xlabel="FMR", ylabel="FNMR", ylim=(0, 1))
    if not any(fnmr for _, fnmr in matching.det):
        note = f"The curve lies on the axis:\nno misses in {matching.same_finger_pairs:,} pairs of one finger"
        axes.text(0.5, 0.1, note, ha="center", transform=axes.transAxes)
    _in_percent(axes, "x", "y")


def _cmc(matching: Matching, axes: Axes) -> None:
    rates = matching.cmc[: matching.fingers]
    axes.plot(range(1, len(rates) + 1), rates, "o-", clip_on=False, zorder=3)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    title = f"CMC: {matching.searches:,} searches"
    axes.set(title=title, xlabel="rank", ylabel="identified", ylim=(max(0, min([0.9, *rates]) - 0.01), 1))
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
