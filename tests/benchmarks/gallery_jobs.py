"""The jobs of tests.benchmarks.large_gallery. It uses only what this checkout and release 0.5.0 both offer.

python -P gallery_jobs.py JOB FOLDER [FILE...] prints that job's figures as JSON.
"""

import json
import os
import resource
import shutil
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from fpd.client import Client
from fpd.errors import TimedOut, Unavailable

FPD = [sys.executable, "-P", "-m", "fpd"]


def daemon_cpu_s(daemon):
    threads = Path(f"/proc/{daemon.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def cpu_s(daemon):
    """Of the commands that have ended, and the daemon."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return children.ru_utime + children.ru_stime + (daemon_cpu_s(daemon) if daemon else 0)


@contextmanager
def timing(figures, name, daemon=None):
    cpu_before, clock_before = cpu_s(daemon), time.monotonic()
    yield
    figures[f"{name}, CPU s"] = cpu_s(daemon) - cpu_before
    figures[f"{name}, s by the clock"] = time.monotonic() - clock_before


@contextmanager
def running(*arguments):
    with subprocess.Popen([*FPD, *arguments], stderr=subprocess.DEVNULL) as daemon:
        try:
            yield daemon
        finally:
            daemon.terminate()


@contextmanager
def serving(gallery):
    os.environ["FPD_RUNTIME_DIR"] = str(gallery.parent / "run")
    with running("matcher", "--gallery", gallery) as daemon:
        while not answers():
            assert daemon.poll() is None, "the matcher did not start"
            time.sleep(0.1)
        yield daemon


def answers():
    """Any error but these two would never end."""
    with suppress(Unavailable, TimedOut), Client() as client:
        return bool(client.status())
    return False


def resident_bytes(daemon):
    return int(Path(f"/proc/{daemon.pid}/statm").read_text().split()[1]) * resource.getpagesize()


def drop_from_page_cache(path):
    with path.open("rb") as file:
        os.fsync(file)
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def command(*arguments):
    subprocess.run([*FPD, *arguments], check=True, stdout=subprocess.DEVNULL)


def search(folder, *images):
    """The restart, the memory, and searches as the service makes them."""
    (folder / "empty").mkdir(exist_ok=True)
    with serving(folder / "empty" / "gallery.db") as daemon:
        empty_bytes = resident_bytes(daemon)
    shutil.rmtree(folder / "empty")
    with serving(folder / "gallery.db") as daemon:  # which stores the index
        figures = {"first start, CPU s": daemon_cpu_s(daemon)}
    drop_from_page_cache(folder / "gallery.db")
    started = time.monotonic()
    with serving(folder / "gallery.db") as daemon:
        figures["restart from the disk, CPU s"] = daemon_cpu_s(daemon)
        figures["restart from the disk, s by the clock"] = time.monotonic() - started
    with serving(folder / "gallery.db") as daemon, Client() as client:
        figures["restart, CPU s"] = daemon_cpu_s(daemon)
        spent = []
        with running("classifier"):
            while not any(reader.state != "offline" for reader in client.status().readers):
                time.sleep(0.1)
            for image in images * 2:  # the second time, what a search reads is in the page cache
                before = daemon_cpu_s(daemon)
                total = client.identify(Path(image).read_bytes()).total
                spent.append(1000 * (daemon_cpu_s(daemon) - before))
        figures["identify from the disk, the matcher's CPU ms"] = statistics.median(spent[: len(images)])
        figures["identify, the matcher's CPU ms"] = statistics.median(spent[len(images) :])
        figures["resident bytes a template"] = (resident_bytes(daemon) - empty_bytes) / total
    return figures


def export(folder):
    figures = {}
    with serving(folder / "gallery.db") as daemon, timing(figures, "export", daemon):
        command("export", folder / "records")
    shutil.rmtree(folder / "records")
    return figures


def backup(folder):
    figures = {}
    with serving(folder / "gallery.db") as daemon:
        # A virtual machine pays for memory at its first use, which would count against the first release.
        command("backup", folder / "backup.db")
        (folder / "backup.db").unlink()
        with timing(figures, "backup", daemon):
            command("backup", folder / "backup.db")
        with timing(figures, "restore", daemon):
            command("restore", "--replace", folder / "backup.db")
    (folder / "backup.db").unlink()
    return figures


def refile(folder):
    figures = {}
    with timing(figures, "refile"):
        command("refile", "--gallery", folder / "gallery.db")
    return figures


def load(folder, *parts):
    """Imports one folder of records after another, and fails if any is refused."""
    figures = {}
    with timing(figures, "load"):
        for number, part in enumerate(parts, 1):
            before = cpu_s(None)
            command("import", "--gallery", folder / "loaded.db", part)
            figures[f"load, part {number} of {len(parts)}, CPU s"] = cpu_s(None) - before
    (folder / "loaded.db").unlink()
    return figures


if __name__ == "__main__":
    job = {one.__name__: one for one in (search, export, backup, refile, load)}[sys.argv[1]]
    print(json.dumps(job(Path(sys.argv[2]), *sys.argv[3:])))
