""".ci/stages.sh, by which .ci/run overlaps its stages."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT, is_alive, wait_for

STAGES = Path(__file__).parents[2] / ".ci/stages.sh"

pytestmark = pytest.mark.unsanitized("it runs none of ibemu's programs")


def run(folder, script):
    command = ["bash", "-euo", "pipefail", "-c", f'source "{STAGES}"\n{script}']
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=TIMEOUT)


def test_stages_overlap_but_their_output_does_not(tmp_path):
    result = run(
        tmp_path,
        """mkfifo meeting
        start_in_background normal "echo one; cat meeting" "echo three >&2"
        stage "echo two >meeting; echo zero"
        await_background 2""",
    )
    assert result.returncode == 0, result.stderr
    assert re.findall(r"(?m)^\w+$", result.stdout) == ["zero", "one", "two", "three"]
    assert len(re.findall(r"(?m)^ +\d+  .*echo", result.stdout)) == 3
    assert result.stdout.endswith("in all, and passed\n")


@pytest.mark.parametrize(
    "script",
    [
        "stage 'exit 3'",
        "start_in_background normal true 'exit 3' true; await_background 3",
        "start_in_background normal 'kill -KILL $PPID'; await_background 1",
    ],
)
def test_any_failure_fails_the_run(tmp_path, script):
    result = run(tmp_path, f"{script}; stage 'touch later'")
    assert result.returncode != 0
    assert result.stdout.endswith("in all, and FAILED\n")
    assert not (tmp_path / "later").exists()


def test_a_failure_ends_the_background(tmp_path):
    script = """mkfifo meeting
        start_in_background normal 'echo $$ >meeting; exec sleep infinity'
        stage 'cat meeting >pid; false'"""
    assert run(tmp_path, script).returncode == 1
    pid = int((tmp_path / "pid").read_text())
    wait_for(lambda: not is_alive(pid), "the background stage to end")
