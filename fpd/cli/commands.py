"""The table of commands. Each is loaded when it is asked for, so that one does not wait for the others."""

import importlib
from collections import UserDict
from typing import Any

import typer
from typer.core import TyperGroup

# By the job that they belong to: the module of fpd.cli, and the function or the group of commands in it.
COMMANDS = {
    "Set up": {
        "demo": "demo.demo",
        "scanners": "system.scanners",
        "calibrate": "calibrate.calibrate",
        "install": "system.install",
        "uninstall": "system.uninstall",
        "run": "daemons.run",
        "matcher": "daemons.matcher",
        "classifier": "daemons.classifier",
        "outputs": "outputs.outputs",
        "web": "web.web",
    },
    "People": {
        "enroll": "enroll.enroll",
        "list": "people.list_people",
        "edit": "access.edit",
        "suspend": "people.suspend",
        "reinstate": "people.reinstate",
        "unlock": "listen.unlock",
        "delete": "people.delete",
        "import": "records.import_records",
        "export": "records.export",
        "import-people": "spreadsheets.import_people",
        "export-people": "spreadsheets.export_people",
        "groups": "access.groups",
    },
    "Prints": {
        "identify": "identify.identify",
        "verify": "identify.verify",
        "compare": "compare.compare",
        "duplicates": "compare.duplicates",
        "classify": "classify.classify",
    },
    "Watch": {
        "status": "listen.status",
        "watch": "listen.watch",
        "events": "history.events",
        "attendance": "history.attendance",
        "direction": "history.direction",
        "audit": "people.audit",
        "doctor": "system.doctor",
    },
    "Upkeep": {
        "backup": "upkeep.backup",
        "restore": "upkeep.restore",
        "encrypt": "upkeep.encrypt",
        "decrypt": "upkeep.decrypt",
        "refile": "upkeep.refile",
        "promote": "promote.promote",
        "clock": "access.clock",
        "forget-reader": "listen.forget_reader",
        "keys": "keys.keys",
    },
    "Measure": {"explain": "explain.explain", "evaluate": "evaluate.evaluate", "bench": "bench.bench"},
}


def _load(name: str, job: str) -> Any:
    module, attribute = COMMANDS[job][name].split(".")
    command = getattr(importlib.import_module(f"fpd.cli.{module}"), attribute)
    holder = typer.Typer()
    if isinstance(command, typer.Typer):
        holder.add_typer(command, name=name, rich_help_panel=job)
    else:
        holder.command(name, rich_help_panel=job)(command)
    return typer.main.get_group(holder).commands[name]


class _LoadedOnUse(UserDict[str, Any]):
    """Holds each command's job, and gives the command."""

    def __getitem__(self, name: str) -> Any:
        return _load(name, self.data[name])


class Commands(TyperGroup):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        self.commands = _LoadedOnUse({name: job for job, names in COMMANDS.items() for name in names})

    def list_commands(self, ctx: object) -> list[str]:
        return list(self.commands)
