"""The manual names only commands, options, targets and pages that exist."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.cli_reference import PAGE, commands, reference

ROOT = Path(__file__).parents[1]
COMMANDS = commands()
FENCED = re.compile(r"^ *```(\w*)\n(.*?)```", re.DOTALL | re.MULTILINE)
SHELLS = ("", "sh", "bash", "console")

every_page = pytest.mark.parametrize(
    "page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.name
)


def code(text):
    """The lines of shell blocks and indented blocks, and the spans in backticks."""
    blocks = [body for language, body in FENCED.findall(text) if language in SHELLS]
    prose = FENCED.sub("", text)
    blocks += re.findall(r"\n\n((?:    .*\n)+)", prose)
    spans = [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose)]
    return "".join(blocks).replace("\\\n", " ").splitlines() + spans


def calls(program, text):
    """The words after the program's name, wherever it stands as a command."""
    pattern = rf"(?:^|[|;&(]|\$ |sudo(?: -u \S+)? )\s*(?:\w+=\S+ )*(?:\S*bin/)?{program} ([^|;&#>)]*)"
    return [found.split() for line in code(text) for found in re.findall(pattern, line)]


def unknown(words):
    """The first command or option in these arguments of `fpd` that does not exist."""
    name = "fpd"
    for word in words:
        if re.match(r"\[?--?[a-z]", word):
            known = [option for one in COMMANDS[name].params for option in one.opts + one.secondary_opts]
            if word.strip("[]").split("=")[0] not in (*known, "--help"):
                return f"{name} {word}"
        elif hasattr(COMMANDS[name], "commands") and word.islower():
            name = f"{name} {word}"
            if name not in COMMANDS:
                return name
    return None


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCED.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "run `make docs`"


def test_wrong_commands_are_found_in_every_kind_of_code():
    text = "`fpd lisst`\n\n    sudo fpd keys old\n\n```\na | bin/fpd watch --json --jsn # b\n```\n`fpd list`"
    assert set(map(unknown, calls("fpd", text))) == {"fpd lisst", "fpd keys old", "fpd watch --jsn", None}


@every_page
def test_commands_and_options_exist(page):
    assert not list(filter(None, map(unknown, calls("fpd", page.read_text()))))


@every_page
def test_make_targets_exist(page):
    targets = re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.MULTILINE)
    named = [
        word
        for words in calls("make", page.read_text())
        for word in words
        if re.fullmatch(r"[a-z][\w-]*", word)
    ]
    assert set(named) <= set(targets)


@every_page
def test_relative_links_resolve(page):
    for file, anchor in re.findall(r"\]\(([^:)#]*)(?:#([^)]*))?\)", FENCED.sub("", page.read_text())):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target)


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("fpd ide", "identify"),
        ("fpd classify --expert reg", "region-knn"),
        ("fpd enroll --finger left-t", "left-thumb"),
    ],
)
def test_bash_completes(typed, offered):
    script = f"""
        eval "$(_FPD_COMPLETE=source_bash fpd)"
        COMP_WORDS=({typed}) COMP_CWORD={typed.count(" ")}
        _fpd_completion fpd
        echo "${{COMPREPLY[@]}}"
    """
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)
    assert shell.stdout.split() == [offered], shell.stderr
