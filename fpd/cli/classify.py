"""`fpd classify`: gives the Henry class of each image file."""

from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fpd.cli.batch import for_each_file
from fpd.cli.exits import finish
from fpd.cli.folders import image_files, why_unusable
from fpd.cli.loading import loading
from fpd.cli.options import ConfigFile, Dpi, Jobs, Json
from fpd.cli.output import emit, file_error, progress, say
from fpd.defaults import EXPERTS, MAX_BIN_ERROR, RULES
from fpd.results import FpdError
from fpd.verdict import Verdict

if TYPE_CHECKING:
    ExpertName = str
    RuleName = str
else:
    ExpertName, RuleName = (StrEnum("Name", {name: name for name in names}) for names in (EXPERTS, RULES))


def classify(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Images, or folders of them.")],
    expert: Annotated[
        list[ExpertName] | None,
        typer.Option(
            case_sensitive=False,
            show_default="as configured",
            help="Ask only this one. Repeat to fuse several.",
        ),
    ] = None,
    rule: Annotated[
        RuleName | None,
        typer.Option(case_sensitive=False, show_default="as configured", help="How votes are fused."),
    ] = None,
    bin_error: Annotated[
        float | None,
        typer.Option(
            min=0,
            max=MAX_BIN_ERROR,
            show_default="as configured",
            help="How often two touches of a finger may share no class.",
        ),
    ] = None,
    jobs: Jobs = None,
    dpi: Dpi = 500,
    as_json: Json = False,
    config: ConfigFile = None,
) -> None:
    """Give each print's Henry class: A arch, T tented arch, L left loop, R right loop or W whorl.

    With --json, `status` is accepted, ambiguous, rejected, or error for a file
    that cannot be read; the last two have a `reason`. `candidates` are the
    classes that a search would read, likeliest first, and `label` is the first
    of them. `probabilities` takes all five classes to be equally common.
    `quality` is from 0 to 100, or null for a rejected print: the lower it is,
    the likelier that a match is missed.
    """
    with loading():
        from fpd import Engine
        from fpd.config import load_config

    experts = [str(name) for name in expert] if expert else None
    engine = Engine(config=load_config(config, experts=experts, rule=rule and str(rule), bin_error=bin_error))
    names = image_files(files)
    answers = for_each_file(partial(engine.classify, dpi=dpi), names, jobs)
    failed = False
    for name, answer in progress(zip(names, answers, strict=True), "Classifying", len(names)):
        if isinstance(answer, FpdError):
            file_error(name, why_unusable(name, answer), as_json)
            failed = True
        elif as_json:
            emit(answer, file=name)
        else:
            say(f"{name}: {describe(answer)}", "yellow" if answer.reason else None)
    finish(failed)


def describe(verdict: Verdict) -> str:
    if verdict.reason:
        return f"rejected, {verdict.reason.explained}"
    return f"{verdict.status}, " + " or ".join(
        f"{label} ({label.name.lower().replace('_', ' ')}, {verdict.probabilities[label]:.0%})"
        for label in verdict.candidates
    )
