"""Records the answers of the build in $IBEMU_BUILD_DIR, which must be one of the release.

    cd tests/e2e && IBEMU_BUILD_DIR=RELEASE/build python3 -B -m released.record [NAME...]

Each scenario runs several times, and is saved only if its answers are always the same.
"""

import sys

from harness import install
from released.files import FILES
from released.recording import differences, save
from released.scenarios import SCENARIOS
from released.session import record

RUNS = 3


def main(names: list[str]) -> int:
    scenarios = SCENARIOS | FILES
    status = 0
    with install() as installation:
        for name in names or scenarios:
            first, *others = (record(scenarios[name], installation) for _ in range(RUNS))
            if unsteady := [line for other in others for line in differences(first, other)]:
                print(f"{name} differs from run to run:", *unsteady, sep="\n  ", file=sys.stderr)
                status = 1
            else:
                save(name, first)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
