"""Gives the test user a copy of examples/, since the checkout may lie where it cannot read."""

import shutil
from pathlib import Path

from harness import EXAMPLES, NO_PRELOAD, Host, give_to_user


def copy_examples(host: Host, source: Path = EXAMPLES) -> Path:
    """Files keep their times, so what is built in `source` stays built."""
    copy = Path(shutil.copytree(source, host.home / "examples", symlinks=True))
    for path in (copy, *copy.rglob("*")):
        give_to_user(path)
    return copy


def build_examples(host: Host) -> Path:
    """Builds afresh, with warnings as errors, and puts the programs on the host's PATH."""
    copy = copy_examples(host)
    host.run("make", "-C", copy, "clean")
    host.run("make", "-C", copy, "labs", "CFLAGS=-O2 -Wall -Wextra -Werror", env=NO_PRELOAD)
    host.env["PATH"] += f":{copy / 'bin'}"
    return copy
