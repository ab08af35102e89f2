"""Prints how many tests passed, failed and were skipped, from a folder of JUnit reports."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

OUTCOMES = ("passed", "failed", "skipped")


def outcome(case: ElementTree.Element) -> str:
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main(folder: Path) -> None:
    counts = {
        report.stem: Counter(map(outcome, ElementTree.parse(report).iter("testcase")))
        for report in sorted(folder.glob("*.xml"))
    }
    counts["total"] = sum(counts.values(), Counter())
    print(f"\n{'':24}", *(f"{name:>8}" for name in OUTCOMES))
    for suite, count in counts.items():
        print(f"{suite:24}", *(f"{count[name]:8}" for name in OUTCOMES))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
