import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from fpd.cli.app import app
from sensor.synthetic.prints import draw_print


def classify(*arguments):
    return CliRunner().invoke(app, ["classify", *map(str, arguments)])


def lines(output):
    return [json.loads(line) for line in output.splitlines()]


def save(path, pattern):
    Image.fromarray(draw_print(pattern, 1).pixels).save(path, "PNG")
    return path


def test_bad_files_are_named_and_the_rest_are_done_in_order(tmp_path):
    good = save(tmp_path / "good.png", "L")
    bad = {"empty.png": b"", "cut.png": good.read_bytes()[:900], "note.png": b"not a picture"}
    for name, content in bad.items():
        (tmp_path / name).write_bytes(content)
    files = [*(tmp_path / name for name in (*bad, "missing.png")), good]
    result = classify("--json", *files)
    *errors, verdict = lines(result.stdout)
    assert result.exit_code == 1
    assert [line["file"] for line in (*errors, verdict)] == list(map(str, files))
    assert all(line["status"] == "error" and line["file"] in line["reason"] for line in errors)
    assert len({line["reason"].removeprefix(line["file"]) for line in errors}) == 4
    assert verdict.keys() >= {"status", "label", "candidates", "probabilities", "reason"}
    assert verdict["label"] == "L"
    assert list(verdict["probabilities"]) == list("ATLRW")


def test_a_rejection_is_an_answer(tmp_path):
    Image.new("L", (300, 300), 255).save(blank := tmp_path / "blank.png")
    result = classify("--json", blank)
    (line,) = lines(result.stdout)
    assert (result.exit_code, line["status"], line["label"], line["reason"]) == (
        0,
        "rejected",
        None,
        "no_finger",
    )
    assert "Place a finger" in classify(blank).stdout


def test_a_print_gets_one_verdict_however_it_was_saved(tmp_path):
    pixels = draw_print("R", 1).pixels
    grey, turned = Image.fromarray(pixels), Image.Exif()
    turned[274] = 6
    grey.save(tmp_path / "plain.png")
    Image.fromarray(pixels.astype(np.uint16) * 257).save(tmp_path / "16-bit.tif")
    grey.quantize(16).save(tmp_path / "4-bit.png", bits=4)
    for mode in ("RGB", "P", "LA"):
        grey.convert(mode).save(tmp_path / f"{mode}.PNG")
    grey.rotate(90, expand=True).save(tmp_path / "exif.jpg", exif=turned, quality=92)
    grey.save(tmp_path / "really-bmp.wsq", "BMP")
    verdicts = lines(classify("--json", tmp_path).stdout)
    assert [(line["status"], line["candidates"]) for line in verdicts] == 8 * [("accepted", ["R"])]


def test_several_processes_keep_the_order(tmp_path):
    patterns = "LRWA" * 5
    for number, pattern in enumerate(patterns):
        save(tmp_path / f"{number:02}.png", pattern)
    command = [sys.executable, "-m", "fpd", "classify", "--json", "--jobs", "2", tmp_path]
    assert "".join(line["label"] for line in lines(subprocess.check_output(command))) == patterns


def test_a_killed_batch_leaves_no_worker_holding_its_output(tmp_path):
    files = 2000 * [save(tmp_path / "l.png", "L").name]
    command = [sys.executable, "-m", "fpd", "classify", "--json", "--jobs", "2", *files]
    with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=tmp_path) as batch:
        assert batch.stdout.readline()
        batch.kill()
        batch.communicate(timeout=30)  # returns when every process has closed the pipe


def test_an_empty_name_is_an_error_and_not_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(save(tmp_path / "l.png", "L").parent)
    result = classify("--json", "")
    assert (result.exit_code, [line["status"] for line in lines(result.stdout)]) == (1, ["error"])


def test_an_expert_is_chosen_by_name(tmp_path):
    file = save(tmp_path / "w.png", "W")
    (alone,), (fused,) = (
        lines(classify("--json", *more, file).stdout) for more in (["--expert", "Region-KNN"], [])
    )
    assert alone["label"] == "W"
    assert alone["probabilities"] != fused["probabilities"]
    assert "variance-graph" in classify("--expert", "oracle", file).stderr


def test_ctrl_c_while_the_command_loads_ends_it_quietly(tmp_path):
    (tmp_path / "typer.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    ran = subprocess.run([sys.executable, "-m", "fpd", "--help"], cwd=tmp_path, capture_output=True)
    assert (ran.returncode, ran.stderr) == (130, b"")


@pytest.mark.parametrize(
    "code", ["import fpd.client", "from tests.cli_reference import commands; commands()"]
)
def test_light_entry_points_load_neither_opencv_nor_onnxruntime(code):
    check = f"{code}; import sys; print(sorted({{'cv2', 'onnxruntime', 'numpy'}} & set(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).strip() == "[]"
