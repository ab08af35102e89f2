#!/usr/bin/python3 -B
"""Shows that each source file and header compiles alone, which a unity build cannot.

Usage: scripts/compile_alone.py [--build DIRECTORY] [FILE OR FOLDER...]

Nearly all of that work is to parse the same headers again, so files share precompiled headers. A
file gets one only if it includes, directly or not, every file that is in it. So none can stand in
for a missing #include.
"""

from __future__ import annotations

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import reduce
from operator import or_
from pathlib import Path
from tempfile import TemporaryDirectory

from compile_commands import Unit, read_units

# The scanner finds the compiler's own headers only from its whole path.
CLANG = shutil.which("clang++-22") or "clang++-22"
SCANNER = "clang-scan-deps-22"
CORES = len(os.sched_getaffinity(0))
# The build has the warnings. These two mean that a definition is in another file of the unit.
OPTIONS = ("-Wno-everything", "-Werror=undefined-inline", "-Werror=undefined-internal")
# A byte of the project's instantiates templates, and so takes this much longer than a library's.
PROJECT_WEIGHT = 10
# A precompiled header must save the parsing of this many bytes, or it costs more than it gains.
LEAST_SAVING = 2_500_000

# A set of files, with a bit for each.
FileSet = int


@dataclass
class Group:
    """Files that share a precompiled header, which adds `includes` to that of the group above."""

    includes: list[str]
    files: list[Path] = field(default_factory=list)
    subgroups: list[Group] = field(default_factory=list)


class IncludeGraph:
    """Knows what each file, and each operand of an #include, makes the preprocessor read."""

    def __init__(self, files: list[Path], root: Path, flags: list[str], work: Path) -> None:
        self._root, self._flags, self._work = root, flags, work
        self._bits: dict[str, FileSet] = {}
        self._weights: list[int] = []
        reads = self._scan(f'"{file}"' for file in files)
        # A header must not be compiled on top of itself.
        self.of_file = {f: reads.get(f'"{f}"', 0) & ~self._bit(str(f)) for f in files}

        own = [Path(name) for name in self._bits if Path(name).is_relative_to(root)]
        operands = {f'"{path}"' for path in own if path.suffix == ".h"}
        for path in own:
            operands.update(re.findall(r"^#include (<.*>)", path.read_text(), re.MULTILINE))
        reads |= self._scan(operands - reads.keys())
        self.of_operand = {name: reads[name] for name in sorted(operands & reads.keys())}

    def weight(self, files: FileSet) -> int:
        bits = reversed(f"{files:b}")
        return sum(weight for weight, bit in zip(self._weights, bits, strict=False) if bit == "1")

    def _bit(self, name: str) -> FileSet:
        if name not in self._bits:
            path = Path(name)
            scale = PROJECT_WEIGHT if path.is_relative_to(self._root) else 1
            self._bits[name] = 1 << len(self._weights)
            self._weights.append(path.stat().st_size * scale)
        return self._bits[name]

    def _scan(self, operands: Iterable[str]) -> dict[str, FileSet]:
        """Leaves out those that cannot be preprocessed."""
        stubs = {str(self._work / f"scan{n}.cpp"): name for n, name in enumerate(operands)}
        for stub, operand in stubs.items():
            Path(stub).write_text(f"#include {operand}\n")
        commands = self._work / "commands.json"
        entries = [
            {"directory": "/", "file": stub, "arguments": [CLANG, *self._flags, "-c", stub]}
            for stub in stubs
        ]
        commands.write_text(json.dumps(entries))
        command = [SCANNER, f"--compilation-database={commands}"]
        scan = subprocess.run(command, capture_output=True, text=True)
        if stubs and not scan.stdout:
            print(scan.stderr, end="", file=sys.stderr)
        found = {}
        for rule in scan.stdout.replace("\\\n", "").splitlines():
            _, stub, *names = shlex.split(rule) if "\\" in rule else rule.split()
            found[stubs[stub]] = reduce(or_, (self._bit(os.path.normpath(n)) for n in names), 0)
        return found


def plan(graph: IncludeGraph) -> Group:
    """Splits off, again and again, the files that gain most from precompiling one more header."""
    users = {
        operand: {file for file, read in graph.of_file.items() if reads & ~read == 0}
        for operand, reads in graph.of_operand.items()
    }

    def split(includes: list[str], files: set[Path], precompiled: FileSet) -> Group:
        group = Group(includes)
        weights = {
            operand: graph.weight(reads & ~precompiled)
            for operand, reads in graph.of_operand.items()
            if len(users[operand] & files) > 1 and reads & ~precompiled
        }
        while weights:
            savings = {name: weights[name] * (len(users[name] & files) - 1.5) for name in weights}
            best = max(savings, key=savings.__getitem__)
            if savings[best] < LEAST_SAVING:
                break
            members = users[best] & files
            shared = sorted(
                (name for name in weights if members <= users[name]), key=weights.__getitem__
            )
            reads = reduce(or_, (graph.of_operand[name] for name in shared), precompiled)
            group.subgroups.append(split(shared[::-1], members, reads))
            files = files - members
        group.files = sorted(files)
        return group

    return split([], set(graph.of_file), 0)


class Checker:
    """Compiles the files of a plan on all cores."""

    def __init__(self, units: list[Unit], flags: list[str], work: Path) -> None:
        self._units, self._flags, self._work = units, flags, work
        self._pool = ThreadPoolExecutor(CORES)
        self.sped_up: set[Path] = set()

    def errors(self, top: Group) -> Iterator[str]:
        """Yields the compiler's output for each file that fails."""
        checks: list[Future[str]] = []
        groups = [self._pool.submit(self._precompile, top, [])]
        while groups:
            group, pch = groups.pop(0).result()
            groups += (self._pool.submit(self._precompile, sub, pch) for sub in group.subgroups)
            checks += (self._pool.submit(self._check, file, pch) for file in group.files)
        return filter(None, (check.result() for check in checks))

    def _precompile(self, group: Group, pch: list[str]) -> tuple[Group, list[str]]:
        """Returns the group and the options for its files, which make do with `pch` on failure."""
        if not group.includes:
            return group, pch
        header = self._work / f"group{id(group)}.h"
        header.write_text("".join(f"#include {operand}\n" for operand in group.includes))
        output = f"{header}.pch"
        options = ("-fpch-instantiate-templates", "-o", output, "-x", "c++-header", str(header))
        failed = compile_with(*self._flags, *pch, *options)
        return group, pch if failed else ["-include-pch", output]

    def _check(self, file: Path, pch: list[str]) -> str:
        """A file may need its own target's flags, or no precompiled header, so those decide."""
        options = ("-fsyntax-only", "-x", "c++", str(file))
        if not compile_with(*self._flags, *pch, *options):
            if pch:
                self.sped_up.add(file)
            return ""
        return compile_with(*nearest_unit(self._units, file).flags, *options)


def compile_with(*options: str) -> str:
    """Returns the errors."""
    clang = subprocess.run([CLANG, *options, *OPTIONS], capture_output=True, text=True)
    return (clang.stderr or f"{options[-1]}: {CLANG} failed\n") if clang.returncode else ""


def nearest_unit(units: list[Unit], file: Path) -> Unit:
    """Returns the unit that has the file, or else one with a source in the nearest folder."""

    def likeness(unit: Unit) -> int:
        return max(len(os.path.commonpath([file, source])) for source in unit.sources)

    return max(units, key=likeness)


def common_flags(units: list[Unit]) -> list[str]:
    """Returns every unit's macros and search paths, since a precompiled header fixes them."""
    flags: dict[str, None] = {}
    for unit in units:
        for before, flag in zip(["", *unit.flags], unit.flags, strict=False):
            if before == "-isystem":
                flags[before + flag] = None
            # With that macro, fmt includes more than it does for the other targets.
            elif flag.startswith(("-D", "-I", "-std=")) and "FMT_HEADER_ONLY" not in flag:
                flags[flag] = None
    return [*flags]


def files_under(paths: Iterable[Path]) -> list[Path]:
    found = (file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]))
    return sorted({file.resolve() for file in found if file.suffix in (".cpp", ".h")})


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--build", type=Path, default=Path(__file__).parent.parent / "build")
    parser.add_argument("paths", type=Path, nargs="*", help="the default is all that is built")
    arguments = parser.parse_args()
    units = read_units(arguments.build)
    sources = [source for unit in units for source in unit.sources]
    root = Path(os.path.commonpath([source.parent for source in sources]))
    # The headers in examples/ are C.
    folders = {root / source.relative_to(root).parts[0] for source in sources} - {root / "examples"}
    files = files_under(arguments.paths or [*folders, *sources])
    if not files:
        parser.error("there is no .cpp or .h file there")

    flags = common_flags(units)
    failures = 0
    with TemporaryDirectory() as work:
        top = plan(IncludeGraph(files, root, flags, Path(work)))
        checker = Checker(units, flags, Path(work))
        for errors in checker.errors(top):
            print(errors, end="", flush=True)
            failures += 1
    passed = f"{len(files) - failures} of {len(files)} files compile alone"
    print(f"{passed}; {len(checker.sped_up)} used a precompiled header.")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
