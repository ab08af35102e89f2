#!/usr/bin/python3
"""Runs clang-tidy on all that a build compiles.

Usage: scripts/tidy.py CLANG_TIDY BUILD_DIRECTORY

A unit of a unity build includes its files, and some checks skip whatever is included. So clang-tidy
gets the files' text joined, and its findings are traced back to their lines.
"""

import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile

ROOT = Path(__file__).resolve().parent.parent
GCC_ONLY = {"-mstringop-strategy=libcall", "-Wno-subobject-linkage"}


def sources_of(unit: Path, build: Path) -> list[Path]:
    """The files of the project in a unit, without those that the build generates."""
    files = [unit]
    if unit.parent.name == "Unity":
        files = [Path(name) for name in re.findall(r'#include "(.*)"', unit.read_text())]
    return [file for file in files if not file.is_relative_to(build)]


def findings_in(entry: dict[str, str], clang_tidy: str, build: Path) -> str:
    lines = [
        (f"{file}:{number}", text)
        for file in sources_of(Path(entry["file"]), build)
        for number, text in enumerate(file.read_bytes().splitlines(keepends=True), 1)
    ]
    command = shlex.split(entry["command"])
    flags = [flag for flag in command[1 : command.index("-o")] if flag not in GCC_ONLY]
    with NamedTemporaryFile(suffix=".cpp", buffering=0) as joined:
        joined.write(b"".join(text for _, text in lines))
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        tidy = subprocess.run(
            [clang_tidy, *options, joined.name, "--", *flags], capture_output=True, text=True
        )
    if tidy.returncode == 0:
        return ""
    place = re.compile(re.escape(joined.name) + r":(\d+)")
    report = tidy.stdout or f"{entry['file']}: status {tidy.returncode}\n{tidy.stderr}"
    return place.sub(lambda match: lines[int(match[1]) - 1][0], report)


def main(clang_tidy: str, build: Path) -> int:
    entries = json.loads((build / "compile_commands.json").read_text())
    status = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(lambda entry: findings_in(entry, clang_tidy, build), entries):
            print(findings, end="", flush=True)
            status |= bool(findings)
    return status


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], Path(sys.argv[2]).resolve()))
