"""The CPU that both daemons use while nobody touches the scanner: `python -m tests.benchmarks.idle`."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fpd.client import Client
from tests.sensor.conftest import DEBIAN_BINDINGS
from tests.sensor.recording import FPS, record
from tests.sensor.uart_emulator import UartEmulator
from tests.sensor.virtual_reader import VirtualReader
from tests.sensor.waiting import until

SPAN_S = 15


def cpu_s(pid):
    """Of all its threads, to the nanosecond."""
    tasks = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def idle_shares(spec, folder, environment):
    options = ["--runtime-dir", folder / "run"]
    commands = (["classifier", "--always-on", "--scanner", spec], ["matcher", "--gallery", folder / "g.db"])
    daemons = [
        subprocess.Popen(
            [sys.executable, "-m", "fpd", *command, *options], env=environment, stderr=subprocess.DEVNULL
        )
        for command in commands
    ]
    try:
        with Client(folder / "run", connect_s=30) as client:
            until(lambda: [reader.state for reader in client.status().readers] == ["ready"])
        time.sleep(1)
        before = [cpu_s(daemon.pid) for daemon in daemons]
        time.sleep(SPAN_S)
        return [(cpu_s(daemon.pid) - start) / SPAN_S for daemon, start in zip(daemons, before, strict=True)]
    finally:
        for daemon in daemons:
            daemon.terminate()
            daemon.wait()


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "inbox").mkdir()
        (folder / "gi").symlink_to(DEBIAN_BINDINGS)
        environment = os.environ | VirtualReader(folder / "reader").environment | {"PYTHONPATH": name}
        module = UartEmulator(folder / "tty")
        noise = list(np.random.default_rng(0).normal(230, 3, (FPS, 480, 640)).astype(np.uint8))
        video = record(folder / "empty.y4m", noise * (SPAN_S + 5))
        print("| Scanner | Classifier | Matcher |\n|---|---|---|")
        for spec in (f"folder:{folder / 'inbox'}", "libfprint", f"uart:{module.path}", f"v4l2:{video}"):
            classifier, matcher = idle_shares(spec, folder, environment)
            print(f"| `{spec.partition(':')[0]}` | {classifier:.2%} | {matcher:.2%} |", flush=True)
        module.unplug()


if __name__ == "__main__":
    main()
