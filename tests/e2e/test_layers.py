"""The build's check of what each layer includes."""

import subprocess
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[2] / "cmake/CheckLayer.cmake"


def check(tmp_path, line, *options):
    source = tmp_path / "transport/qp/sample.cpp"
    source.parent.mkdir(parents=True)
    (tmp_path / "fabric").mkdir()
    source.write_text(f'#include "transport/adapter.h"\n{line}\n')
    command = ["cmake", f"-DFOLDER={tmp_path}/transport", "-DUSES=wire,link", *options, "-P", CHECK]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize(
    "line",
    [
        '#include "wire/types.h"',
        '#include "ipc/rings/ring.h"',
        "#include <thread>",
        "#include <fmt/core.h>",
    ],
)
def test_a_layer_may_include_those_that_it_uses(tmp_path, line):
    assert check(tmp_path, line).returncode == 0


@pytest.mark.parametrize(
    "line",
    [
        '#include "fabric/fabric.h"',
        '#include "../../fabric/fabric.h"',
        '#include "wire/../fabric/fabric.h"',
        "#include <fabric/fabric.h>",
    ],
)
def test_another_layer_is_refused(tmp_path, line):
    result = check(tmp_path, line)
    assert result.returncode == 1
    assert "qp/sample.cpp" in result.stderr
    assert "transport/ may use only itself and: wire,link" in result.stderr


@pytest.mark.parametrize(
    "line", ["#include <thread>", "#include <sys/socket.h>", "auto t = steady_clock::now();"]
)
def test_a_layer_without_io_has_no_thread_socket_or_clock(tmp_path, line):
    result = check(tmp_path, line, "-DNO_IO=ON")
    assert result.returncode == 1
    assert "transport/ does no I/O" in result.stderr
