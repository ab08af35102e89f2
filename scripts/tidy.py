#!/usr/bin/python3 -B
"""Runs clang-tidy on all that a build compiles.

Usage: scripts/tidy.py CLANG_TIDY BUILD_DIRECTORY

A unit of a unity build includes its files, and some checks skip whatever is included. So clang-tidy
gets the files' text joined, and its findings are traced back to their lines.
"""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import NamedTemporaryFile

from compile_commands import read_entries, unit_of

ROOT = Path(__file__).resolve().parent.parent


def findings_in(entry: dict[str, str], clang_tidy: str, build: Path) -> str:
    unit = unit_of(entry, build)
    lines = [
        (f"{file}:{number}", text)
        for file in unit.sources
        for number, text in enumerate(file.read_bytes().splitlines(keepends=True), 1)
    ]
    with NamedTemporaryFile(suffix=".cpp", buffering=0) as joined:
        joined.write(b"".join(text for _, text in lines))
        options = ["--quiet", f"--config-file={ROOT / '.clang-tidy'}"]
        tidy = subprocess.run(
            [clang_tidy, *options, joined.name, "--", *unit.flags], capture_output=True, text=True
        )
    if tidy.returncode == 0:
        return ""
    place = re.compile(re.escape(joined.name) + r":(\d+)")
    report = tidy.stdout or f"{unit.file}: status {tidy.returncode}\n{tidy.stderr}"
    return place.sub(lambda match: lines[int(match[1]) - 1][0], report)


def main(clang_tidy: str, build: Path) -> int:
    entries = read_entries(build)
    status = 0
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        for findings in pool.map(lambda entry: findings_in(entry, clang_tidy, build), entries):
            print(findings, end="", flush=True)
            status |= bool(findings)
    return status


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(sys.argv[1], Path(sys.argv[2])))
