"""Tells ibemu's words from those of the programs that it runs."""

import re

from harness import Result


def messages_of(result: Result) -> list[str]:
    """What ibemu itself has written to standard error."""
    return re.findall("^ibemu: (.*)", result.stderr, re.MULTILINE)
