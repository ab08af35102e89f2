"""scripts/compile_alone.py, on a small tree whose files compile as a unit."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TIMEOUT

SCRIPT = Path(__file__).parents[2] / "scripts/compile_alone.py"

pytestmark = [
    pytest.mark.unsanitized("it runs none of ibemu's programs"),
    pytest.mark.skipif(
        not shutil.which("clang-scan-deps-22"), reason="scripts/lint installs Clang"
    ),
]

# The padding makes big.h worth precompiling.
SOUND = {
    "big.h": "#pragma once\nstruct Big {};\n" + "// padding\n" * 50_000,
    "user.h": '#pragma once\n#include "src/big.h"\nBig make();\n',
    **{f"user{n}.cpp": f'#include "src/user.h"\nBig big{n} = make();\n' for n in range(4)},
}


def check(root, files):
    (root / "src").mkdir()
    (root / "build").mkdir()
    for name, text in files.items():
        (root / "src" / name).write_text(text)
    (root / "main.cpp").touch()
    units = [
        {"file": str(source), "command": f"c++ -I{root} -std=c++20 -o unit.o -c {source}"}
        for source in root.rglob("*.cpp")
    ]
    (root / "build/compile_commands.json").write_text(json.dumps(units))
    command = [SCRIPT, "--build", root / "build", root / "src"]
    return subprocess.run(command, capture_output=True, text=True, timeout=TIMEOUT)


def test_sound_files_pass_and_share_a_precompiled_header(tmp_path):
    result = check(tmp_path, SOUND)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout == "6 of 6 files compile alone; 5 used a precompiled header.\n"


@pytest.mark.parametrize(
    ("files", "culprit"),
    [
        ({"wrong.cpp": "Big big;\n"}, "wrong.cpp:1"),
        ({"wrong.cpp": '#include "src/big.h"\nBig big = make();\n'}, "wrong.cpp:2"),
        ({"wrong.cpp": '#include "src/gone.h"\n'}, "wrong.cpp:1"),
        ({"wrong.cpp": "static int next_door();\nint n = next_door();\n"}, "wrong.cpp:1"),
        (
            {
                "wrong.h": "#pragma once\nBig remake();\n",
                "user.h": f'{SOUND["user.h"]}#include "src/wrong.h"\n',
            },
            "wrong.h:2",
        ),
    ],
    ids=["source", "source in a group", "no such header", "neighbour's function", "header"],
)
def test_a_file_that_leans_on_another_is_found(tmp_path, files, culprit):
    result = check(tmp_path, SOUND | files)
    assert result.returncode == 1
    assert f"src/{culprit}:" in result.stdout
    assert "\n6 of 7 files" in result.stdout
