"""Trains every model from an empty folder at trial size, as a user would, and runs fpd on the result."""

import json
import os
import shutil
import signal
import subprocess
import sys

import pytest
from PIL import Image

from fpd.classify.ensemble import load_expert
from fpd.classify.expert_input import ExpertInput
from fpd.verdict import CLASSES
from sensor.synthetic.prints import draw_print
from training.manifest import PACKAGE, ModelFolder, checksum
from training.prints import flow_of
from training.sources import ROOT
from training.steps import MODEL_FILES, STEPS

pytest.importorskip("torch", reason="training needs PyTorch")
pytest.importorskip("nbis", reason="the networks for records need nbis-py")

RESTORER = "ridges/models/restorer.onnx"
USE_THE_MODELS = """
import json
from fpd.classify.classifier import Classifier
from fpd.defaults import EXPERTS
from fpd.match.entry import make_entry, make_query
from fpd.match.extraction import extract_template
from fpd.match.records import FingerView, read_record, write_record
from fpd.match.scoring import score
from fpd.ridges.ridge_map import map_ridges
from fpd.classify.ensemble import load_expert
from fpd.classify.expert_input import ExpertInput
from fpd.verdict import CLASSES
from training.prints import flow_of
from sensor.synthetic.prints import draw_print

def as_record(template):
    return read_record(write_record([FingerView(0, template)]))[0].template

maps = [map_ridges(draw_print("W", *which)) for which in [(9, 0), (9, 1), (8, 0)]]
classifier = Classifier(EXPERTS)
classifier.classify_ridges(maps[0])
verdict = classifier.classify_flow(classifier.restorer.restore(maps[0]), maps[0].image)
images = list(map(extract_template, maps))
records = list(map(as_record, images))
kinds = [(images, images), (images, records), (records, records)]
scores = [score(make_query(a[0]).examine(map(make_entry, b[1:]))).tolist() for a, b in kinds]
print(json.dumps({"version": classifier.version, "classes": list(verdict.candidates), "scores": scores}))
"""


def command(*arguments):
    return [sys.executable, "-m", "training", *map(str, arguments)]


def training(*arguments, status=0):
    done = subprocess.run(command(*arguments), cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def trial(data, out, *options):
    return ["retrain", data, "--out", out, "--size", "trial", "--jobs", "1", *options]


def trained(output):
    return {line.split(": trained")[0] for line in output.splitlines() if ": trained" in line}


@pytest.fixture(scope="module")
def prints(tmp_path_factory):
    """Synthetic: two folds of rolled prints, a few thinned ones, and two scanners."""
    folder = tmp_path_factory.mktemp("prints")

    def save(pattern, finger, impression):
        name = f"{pattern}{finger}-{impression}.png"
        Image.fromarray(draw_print(pattern, finger, impression).pixels).save(folder / name)
        return name

    rolled = [f"{save(p, f, i)},full,500,{p}{f},{p},{f}" for p in "ATLW" for f in (0, 1) for i in (0, 1)]
    rolled += [f"{save(p, 2, 0)},thinned,500,{p}2,{p},0" for p in "ATRW"]
    (folder / "sd4.csv").write_text("\n".join(["file,form,dpi,finger,label,fold", *rolled]))
    for table, finger in [("live.csv", 3), ("flat.csv", 4)]:
        rows = [f"{save(p, finger, i)},s{finger},500,{p}{finger},train" for p in "LW" for i in (0, 1)]
        if table == "live.csv":
            rows += [f"{save('R', finger, i)},s{finger},500,R{finger},test" for i in (0, 1)]
        rows.append(f"no-such-file.png,s{finger},500,hidden{finger},sealed")
        (folder / table).write_text("\n".join(["file,set,dpi,finger,split", *rows]))
    return folder


@pytest.fixture(scope="module")
def first_run(prints, tmp_path_factory):
    out = tmp_path_factory.mktemp("models")
    training(*trial(prints, out))
    return out


@pytest.fixture
def out(first_run, tmp_path):
    """A copy of the first run's folder, to change."""
    return shutil.copytree(first_run, tmp_path / "models")


def test_every_model_is_new_and_the_shipped_ones_are_untouched(first_run):
    made = ModelFolder(first_run).manifest()
    shipped = PACKAGE.manifest()
    for file in MODEL_FILES:
        assert checksum(PACKAGE.path / file) == shipped[file].sha256
        assert checksum(first_run / file) == made[file].sha256 != shipped[file].sha256
        assert (made[file].origin.seed, made[file].origin.size) == (0, "trial")
    assert sorted(path.name for path in first_run.glob("work/*")) == [
        *("fold-0", "fold-1", "folds.json", "lock", "smudges")
    ]


def test_later_steps_are_built_on_the_models_of_earlier_ones(first_run):
    made = ModelFolder(first_run).manifest()
    for place, step in enumerate(STEPS.values()):
        for name in step.built_on:
            source = made if name in list(STEPS)[:place] else PACKAGE.manifest()
            for file in STEPS[name].files:
                assert made[step.files[0]].origin.built_on[file] == source[file].sha256


@pytest.mark.parametrize("name", ["variance-graph", "region-knn", "recursive-net", "dynamic-masks"])
def test_even_a_trial_teaches_a_graph_expert_the_classes(first_run, rolled, name):
    expert = load_expert(name, first_run / "classify" / "models")
    arch, _, left, right, whorl = (expert.vote(ExpertInput(flow_of(one))).argmax() for one in rolled)
    assert [CLASSES[index] for index in (arch, left, right, whorl)] == list("ALRW")


def test_fpd_classifies_and_matches_with_the_installed_models(first_run, tmp_path):
    def use_models(root):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join([str(root), str(ROOT)])}
        return json.loads(
            subprocess.check_output([sys.executable, "-P", "-c", USE_THE_MODELS], env=environment)
        )

    package = shutil.copytree(PACKAGE.path, tmp_path / "fpd")
    (tmp_path / "training" / "networks").mkdir(parents=True)
    assert "trial models" in training("install", first_run, package, status=1)
    assert ModelFolder(package).manifest() == PACKAGE.manifest()
    assert "warning" not in training("install", first_run, package, "--allow-trial")
    assert all(ModelFolder(package).origin(file).size == "trial" for file in MODEL_FILES)
    kept = tmp_path / "training/networks/fold-1.onnx"
    assert checksum(kept) == checksum(first_run / "work/fold-1/classify/models/orientation-net.onnx")

    shipped = use_models(ROOT)
    new = use_models(tmp_path)
    assert new["version"] != shipped["version"]
    assert "W" in new["classes"]
    for (mate, stranger), before in zip(new["scores"], shipped["scores"], strict=True):
        assert mate > stranger
        assert [mate, stranger] != before


def test_results_fill_every_marked_table_of_the_manual(prints, first_run, tmp_path):
    lines = (ROOT / "docs" / "accuracy.md").read_text().splitlines()
    markers = [line for line in lines if line.startswith("<!--")]
    page = tmp_path / "accuracy.md"
    page.write_text("\n\n".join([*markers, ""]))
    training("results", prints, "--out", first_run, "--docs", tmp_path)
    assert markers
    assert [marker for marker in markers if f"{marker}\n|" not in page.read_text()] == []
    assert (tmp_path / "images" / "accuracy-rejection.png").exists()


def test_a_second_run_trains_only_what_is_missing_or_stale(prints, out, tmp_path):
    moved = shutil.copytree(prints, tmp_path / "moved")
    (out / "work/fold-1/classify/models/region-knn.npz").unlink()
    assert trained(training(*trial(moved, out))) == {"region-knn without fold 1"}

    output = training(*trial(moved, out, "--model", "descriptor", "--seed", "1"))
    assert trained(output) == {"descriptor"}
    assert "warning: image-scorer was built on models that are now replaced" in output
    output = training(*trial(moved, out, "--model", "image-scorer"))
    assert "image-scorer: changed: upstream models" in output


def test_models_are_not_measured_on_other_folds_than_they_were_trained_on(prints, first_run, tmp_path):
    changed = shutil.copytree(prints, tmp_path / "changed")
    (changed / "sd4.csv").write_text((prints / "sd4.csv").read_text().replace("A0,A,0", "A0,A,1"))
    assert "not trained on these prints" in training(
        "results", changed, "--out", first_run, "--docs", tmp_path, status=1
    )


def test_a_stopped_run_keeps_what_it_finished_and_leaves_no_scratch(prints, tmp_path):
    out = tmp_path / "models"
    system_tmp = tmp_path / "tmp"
    system_tmp.mkdir()
    environment = os.environ | {"TMPDIR": str(system_tmp)}
    arguments = command(*trial(prints, out))
    with subprocess.Popen(arguments, cwd=ROOT, env=environment, stdout=subprocess.PIPE, text=True) as run:
        next(line for line in run.stdout if line.startswith("restorer: trained"))
        run.send_signal(signal.SIGTERM)
        run.communicate()
    assert run.returncode != 0
    assert ModelFolder(out).was_trained_here(RESTORER)
    assert not (out / "work" / "scratch").exists()
    assert not list(system_tmp.iterdir())
    assert "Run retrain" in training(
        "install", out, shutil.copytree(PACKAGE.path, tmp_path / "fpd"), status=1
    )


def test_a_package_is_refused_as_the_output_folder(tmp_path):
    (tmp_path / "__init__.py").touch()
    assert "is part of a package" in training("retrain", tmp_path, "--out", tmp_path, status=1)


def test_a_damaged_image_stops_the_run_before_it_starts(prints, tmp_path):
    damaged = shutil.copytree(prints, tmp_path / "damaged")
    (damaged / "L4-1.png").write_text("not a picture")
    assert "L4-1.png" in training(*trial(damaged, tmp_path / "out"), status=1)
    assert not (tmp_path / "out").exists()
