import os
import subprocess
import sys

import pytest

KILLS = int(os.environ.get("FPD_STRESS_KILLS", 10))


@pytest.mark.timeout(120 + KILLS)
def test_nothing_acknowledged_is_lost_to_a_kill(tmp_path, pytestconfig):
    """In a process of its own, which has no threads and so may fork."""
    command = [sys.executable, "-m", "tests.stress.kills", tmp_path, str(KILLS)]
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    assert subprocess.run(command, cwd=pytestconfig.rootpath, env=environment).returncode == 0
