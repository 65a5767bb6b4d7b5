import json

import cv2
import pytest
from typer.testing import CliRunner

from fpd.cli.app import app
from fpd.evaluation import speed
from fpd.results import BadRequest
from sensor.synthetic.prints import draw_blank, draw_print


@pytest.fixture(autouse=True)
def few_fingers(monkeypatch):
    monkeypatch.setattr(speed, "PATTERNS", "LW")


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", "--templates", "50", *map(str, arguments)])


def test_totals_are_the_sums_of_their_stages():
    result = bench("--json", "--touches", 2)
    report = json.loads(result.stdout)
    assert (result.exit_code, report["prints"], report["touches"], report["templates"]) == (0, 2, 2, 50)
    ms = {row["stage"]: row["median_ms"] for row in report["stages"]}  # the median of two is their mean
    assert min(ms.values()) > 0
    assert ms[speed.VERDICT] == pytest.approx(
        ms["ridge map"] + ms["checks"] + ms["restorer"] + ms["experts and fusion"], abs=0.01
    )
    assert ms[speed.IDENTITY] == pytest.approx(ms[speed.VERDICT] + ms["template"] + ms["search"], abs=0.01)


def test_files_without_a_print_are_named_and_the_rest_are_timed(tmp_path):
    cv2.imwrite(str(tmp_path / "print.png"), draw_print("L", 1).pixels)
    cv2.imwrite(str(tmp_path / "blank.png"), draw_blank().pixels)
    result = bench("--touches", 3, *(tmp_path / name for name in ("print.png", "blank.png", "absent.png")))
    assert result.exit_code == 1
    assert "3 touches of 1 print." in result.stdout and speed.IDENTITY in result.stdout
    assert "blank.png: left out" in result.stderr and "absent.png: no such file" in result.stderr
    assert isinstance(bench(tmp_path / "blank.png").exception, BadRequest)
