import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]

# Reports the variable at the moment when Python starts to look for onnxruntime.
SPY = """
import os, sys
class Spy:
    def find_spec(self, name, *rest):
        if name == "onnxruntime":
            print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
            if os.environ.get("ORT_DISABLE_TELEMETRY") != "1":
                os._exit(1)  # never let it load with telemetry on
sys.meta_path.insert(0, Spy())
from fpd.classify.classifier import Classifier
from sensor.synthetic.prints import draw_print
print(Classifier().classify(draw_print("W", 1)).label)
"""


def test_telemetry_is_off_before_onnxruntime_loads_whatever_was_inherited(tmp_path):
    # Nothing else is inherited: CI=true, for one, silences telemetry too.
    environment = {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": ROOT,
        "HOME": tmp_path,
        "ORT_DISABLE_TELEMETRY": "0",
    }
    run = subprocess.run(
        [sys.executable, "-c", SPY], env=environment, cwd=tmp_path, capture_output=True, text=True
    )
    assert run.stdout.split() == ["1", "W"], run.stderr
    assert not list(tmp_path.iterdir())


def test_onnxruntime_is_imported_only_by_the_module_that_silences_it_or_after_that():
    sources = [path for package in ("fpd", "sensor", "training") for path in (ROOT / package).rglob("*.py")]
    importers = [
        p for p in sources if re.search(r"^\s*(import|from) onnxruntime", p.read_text(), re.MULTILINE)
    ]
    quantising = ROOT / "training" / "quantising.py"
    assert importers == [ROOT / "fpd" / "inference.py", quantising]
    assert re.search(r"^import fpd.inference.*^from onnxruntime", quantising.read_text(), re.M | re.S)
