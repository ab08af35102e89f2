"""The build's checks of which folder includes which."""

import re
import subprocess
from pathlib import Path

import pytest

CMAKE = Path(__file__).parents[2] / "cmake"

pytestmark = pytest.mark.unsanitized("it runs none of ibemu's programs")


def cmake(*words):
    return subprocess.run(["cmake", *words], capture_output=True, text=True, timeout=60)


def check(tmp_path, line, *options):
    source = tmp_path / "transport/qp/sample.cpp"
    source.parent.mkdir(parents=True)
    (tmp_path / "fabric").mkdir()
    source.write_text(f'#include "transport/adapter.h"\n{line}\n')
    layer = (f"-DFOLDER={tmp_path}/transport", "-DUSES=wire,ipc")
    return cmake(*layer, *options, "-P", CMAKE / "CheckLayer.cmake")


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
    assert "transport/ may use only itself and: wire,ipc" in result.stderr


@pytest.mark.parametrize(
    "line", ["#include <thread>", "#include <sys/socket.h>", "auto t = steady_clock::now();"]
)
def test_a_layer_without_io_has_no_thread_socket_or_clock(tmp_path, line):
    result = check(tmp_path, line, "-DNO_IO=ON")
    assert result.returncode == 1
    assert "transport/ does no I/O" in result.stderr


def write_includes(root, includes):
    """Each is written "FILE HEADER", with paths below the layer `top`."""
    for file, header in map(str.split, includes):
        path = root / "top" / file
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("a") as source:
            source.write(f'#include "top/{header}"\n')


def check_cycles(root, includes):
    write_includes(root, includes)
    return cmake(f"-DFOLDER={root}/top", "-P", CMAKE / "CheckCycles.cmake")


@pytest.mark.parametrize(
    "includes",
    [
        ["a/x.h a/y.h", "a/y.cpp a/x.h"],
        ["a/x.h b/x.h", "a/x.h c/x.h", "b/x.h d/x.h", "c/x.h d/x.h"],
        ["main.cpp a/x.h", "a/x.h a/inner/x.h", "a/inner/x.h b/x.h"],
        ["a/one/x.h a/two/x.h", "b/two/x.h b/one/x.h"],
    ],
    ids=["one folder", "diamond", "downwards", "same names"],
)
def test_includes_that_go_one_way_are_accepted(tmp_path, includes):
    result = check_cycles(tmp_path, includes)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("includes", "edges"),
    [
        (["a/x.h b/x.h", "b/y.cpp a/y.h"], {"a b", "b a"}),
        (["a/x.h b/x.h", "b/y.h c/x.h", "c/y.h a/y.h"], {"a b", "b c", "c a"}),
        (["main.cpp a/x.h", "a/x.h main.h"], {"* a", "a *"}),
        (["a/one/x.h b/one/x.h", "b/two/x.h a/two/x.h"], {"a b", "b a"}),
        (["a/b/c/x.h a/b/d/x.h", "a/b/d/y.h a/b/c/y.h"], {"a/b/c a/b/d", "a/b/d a/b/c"}),
        (
            ["a/x.h b/x.h", "b/y.h a/y.h", "c/x.h d/x.h", "d/y.h c/y.h"],
            {"a b", "b a", "c d", "d c"},
        ),
    ],
    ids=["two", "three", "own files", "through subfolders", "deep", "several"],
)
def test_a_cycle_is_refused_with_its_folders_and_includes(tmp_path, includes, edges):
    innocent = ["_user/x.h a/x.h", "a/x.h used/x.h"]

    result = check_cycles(tmp_path, includes + innocent)

    def pairs(word):
        return {
            " ".join(pair) for pair in re.findall(rf"top/(\S+) {word} top/(\S+)", result.stderr)
        }

    assert result.returncode == 1
    assert pairs("->") == edges
    assert pairs("includes") == set(includes)


def configure(root, layers):
    for layer in ("top", "other"):
        (root / layer).mkdir(exist_ok=True)
        (root / layer / "CMakeLists.txt").touch()
    start = (
        f'cmake_minimum_required(VERSION 3.25)\nproject(p NONE)\ninclude("{CMAKE}/Layers.cmake")'
    )
    (root / "CMakeLists.txt").write_text(f"{start}\n{layers}\n")
    return cmake("-S", root, "-B", root / "build")


def test_a_cycle_fails_the_build(tmp_path):
    write_includes(tmp_path, ["a/x.h b/x.h"])
    assert configure(tmp_path, "ibemu_layer(top)").returncode == 0
    assert cmake("--build", tmp_path / "build").returncode == 0

    write_includes(tmp_path, ["b/y.h a/y.h"])
    result = cmake("--build", tmp_path / "build")

    assert result.returncode != 0
    assert "top/b -> top/a" in result.stdout + result.stderr


def test_layers_cannot_be_declared_in_a_cycle(tmp_path):
    result = configure(tmp_path, "ibemu_layer(top USES other)\nibemu_layer(other USES top)")
    assert result.returncode != 0
    assert "top/ cannot use other/" in result.stderr
