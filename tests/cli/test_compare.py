import json

import pytest
from typer.testing import CliRunner

from fpd.cli.app import app
from fpd.cli.commands import COMMANDS
from tests.service.rig import image


@pytest.fixture
def fpd(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more").mkdir()
    prints = {"a": ("L1", 0), "b": ("W7", 0), "blank": ("blank", 0), "more/a": ("L1", 1), "more/c": ("R4", 0)}
    for name, which in prints.items():
        (tmp_path / f"{name}.png").write_bytes(image(*which))
    return lambda line: CliRunner().invoke(app, line.split())


def test_compare_exits_with_0_only_for_a_match(fpd):
    results = [fpd(f"compare --json a.png {other}.png") for other in ("more/a", "b", "blank")]
    answers = [(result.exit_code, json.loads(result.stdout)["status"]) for result in results]
    assert answers == [(0, "match"), (3, "no_match"), (3, "retry")]
    assert json.loads(results[0].stdout)["score"] > json.loads(results[0].stdout)["threshold"] == 40
    assert fpd("compare a.png b.png").stdout.startswith("no match (score ")
    assert fpd("compare a.png").exit_code == 2


def test_duplicates_groups_files_and_goes_on_after_a_bad_one(fpd, tmp_path):
    shown = fpd("duplicates .")
    assert shown.exit_code == 0 and "Finger 1:\n  a.png\n  more/a.png\n1 finger in" in shown.stdout
    (tmp_path / "cut.png").write_bytes(image("L1")[:500])
    result = fpd("duplicates --json .")
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert [(line["status"], line.get("file") or line["files"]) for line in lines] == [
        ("rejected", "blank.png"),
        ("error", "cut.png"),
        ("duplicates", ["a.png", "more/a.png"]),
    ]
    assert result.exit_code == 1


def test_duplicates_finds_the_fingers_among_real_prints(fpd, data):
    lines = fpd(f"duplicates --json {data / 'live' / 'fvc2002-db1'}").stdout.splitlines()
    groups = [line["files"] for line in map(json.loads, lines) if line["status"] == "duplicates"]
    fingers = [{file.rpartition("_")[0] for file in group} for group in groups]
    assert [len(each) for each in fingers] == [1] * 10 and sum(map(len, groups)) >= 76


def test_help_groups_the_commands_by_job(fpd):
    shown = fpd("--help").stdout
    places = [shown.index(f"─ {job} ─") for job in COMMANDS]
    assert places == sorted(places) and places[1] < shown.index(" enroll ") < places[2]
