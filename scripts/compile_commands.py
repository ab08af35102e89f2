"""Reads what a build compiles, and how, for tools that are based on Clang."""

import json
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

GCC_ONLY = {"-mstringop-strategy=libcall", "-Wno-subobject-linkage"}


@dataclass(frozen=True)
class Unit:
    """One run of the compiler. In a unity build, its file includes all of a target's sources."""

    file: Path
    sources: list[Path]
    flags: list[str]


def read_units(build: Path) -> list[Unit]:
    """Leaves out the sources that the build generates."""
    build = build.resolve()
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        sources = [file]
        if file.parent.name == "Unity":
            sources = [Path(name) for name in re.findall(r'#include "(.*)"', file.read_text())]
        command = shlex.split(entry["command"])
        flags = [flag for flag in command[1 : command.index("-o")] if flag not in GCC_ONLY]
        if own := [source for source in sources if not source.is_relative_to(build)]:
            units.append(Unit(file, own, flags))
    return units
