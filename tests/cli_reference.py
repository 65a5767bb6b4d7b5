"""The command line in, docs/cli.md out. `make docs` writes it."""

import re
import textwrap
from collections import Counter
from pathlib import Path

import typer

from fpd.cli.app import app
from fpd.cli.commands import COMMANDS

PAGE = Path(__file__).parents[1] / "docs" / "cli.md"
INTRODUCTION = """\
# The command line

`make docs` writes this page from the commands themselves, each of which also has `--help`.

`fpd --install-completion` sets up completion in bash, zsh or fish, from the next shell on.
`fpd --show-completion` prints the script instead.

| Exit status | Meaning |
|---|---|
| 0 | Done. `identify`, `verify`, `compare`: every answer is `match`. `enroll`, `import`: no refusal. |
| 1 | It failed, or a file could not be read. The other files are still done. |
| 2 | The command line is wrong. |
| 3 | Any other answer: no match, retry, suspended, or a refused enrolment. An error outranks it. |
| 78 | A daemon's [configuration](configuration.md) is wrong. |

## Common options

These hold where a command says nothing else.

"""


def commands(command=None, name="fpd"):
    """Every command and group by its whole name, from `fpd` itself to `fpd keys new`."""
    command = command or typer.main.get_command(app)
    found = {name: command}
    for word, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{name} {word}")
    return found


def _is_option(parameter):
    return parameter.param_type_name == "option"


def _spelling(parameter):
    value = parameter.metavar or parameter.name.upper()
    if not _is_option(parameter):
        value = value.rstrip(".") + "..." * (parameter.nargs < 0)
        return value if parameter.required else f"[{value}]"
    return ", ".join(parameter.opts + parameter.secondary_opts) + ("" if parameter.is_flag else f" {value}")


def _choices(option):
    spelling, _ = option.get_help_record(typer.Context(typer.main.get_command(app)))
    found = re.search(r"[\w-]+(\|[\w-]+)+", spelling)
    return found[0].split("|") if found else []


def _row(parameter):
    meaning = parameter.help or ""
    if _is_option(parameter) and (choices := _choices(parameter)):
        meaning += " One of " + ", ".join(f"`{word}`" for word in choices) + "."
    if parameter.envvar:
        meaning += f" Also `{parameter.envvar}`."
    default = parameter.show_default if isinstance(parameter.show_default, str) else parameter.default
    if default:
        meaning += f" Default: {default}."
    return f"- `{_spelling(parameter)}`: {meaning.strip()}\n"


def _in_usage(parameter):
    spelling = _spelling(parameter).split(", ")[-1]
    return f"[{spelling}]" if _is_option(parameter) and not parameter.required else spelling


def _usage(name, command):
    words = map(_in_usage, sorted(command.params, key=_is_option))
    joined = " ".join([name, *(word.replace(" ", "\0") for word in words)])
    lines = textwrap.fill(
        joined, 110, initial_indent="    ", subsequent_indent="        ", break_on_hyphens=False
    )
    return lines.replace("\0", " ")


def reference():
    """An option's commonest meaning is given once. A command lists only what is its own."""
    leaves = {name: one for name, one in commands().items() if not hasattr(one, "commands")}
    uses = Counter(_row(parameter) for one in leaves.values() for parameter in one.params)
    commonest = {row.split()[1]: row for row, count in reversed(uses.most_common()) if count > 2}
    shared = sorted(commonest.values())
    text = INTRODUCTION + "".join(shared)
    for job, names in COMMANDS.items():
        text += f"\n## {job}\n"
        for name, command in leaves.items():
            if name.split()[1] in names:
                own = "".join(row for row in map(_row, command.params) if row not in shared)
                text += f"\n### {name}\n\n{command.help}\n\n{_usage(name, command)}\n"
                text += f"\n{own}" if own else ""
    return text


if __name__ == "__main__":
    PAGE.write_text(reference())
