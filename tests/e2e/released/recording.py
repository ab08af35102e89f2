"""The form in which answers are kept, and what it takes for a build to match them."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

# Maps each question, such as "3. ibemu why --json", to its answer.
Recording = dict[str, Any]

FOLDER = Path(__file__).parent / "recordings"

# These fields differ from run to run, so only their types are kept.
VARYING_FIELDS = frozenset({"pid", "release", "time", "last_time", "seconds", "credit_wait"})
# So do these parts of any text.
VARYING_TEXT = {
    r"/[^ ']*/ibemu-test-\w+": "<folder>",
    r"\b(pid|daemon|process) \d+": r"\1 <pid>",
    r"\bfor [\d.]+ m?s\b": "for <time>",
    r"\bprivate-\w{6}\b": "private-<name>",
    # A site may or may not try to reconnect before its peer has quite gone.
    r"(?<=^the peer shut down);.*": "",
}
# The keys of these objects are data. A new key there is a different answer, not a new field.
MAPS = frozenset({"drops", "discards", "options", "by_site"})


def mask(value: Any, varying: Collection[str] = (), field: str = "") -> Any:
    """Replaces what differs from run to run. `varying` adds to VARYING_FIELDS."""
    if value is not None and (field in VARYING_FIELDS or field in varying):
        return f"<{type(value).__name__}>"
    if isinstance(value, dict):
        return {key: mask(item, varying, key) for key, item in value.items()}
    if isinstance(value, list):
        return [mask(item, varying) for item in value]
    if isinstance(value, str):
        for pattern, replacement in VARYING_TEXT.items():
            value = re.sub(pattern, replacement, value)
    return value


def differences(recorded: Any, actual: Any, path: str = "") -> Iterator[str]:
    """Yields a line for each recorded value that `actual` lacks or changes. It may add fields."""
    is_map = path.rpartition(".")[2] in MAPS
    if isinstance(recorded, dict) and isinstance(actual, dict) and not is_map:
        for key, item in recorded.items():
            if key in actual:
                yield from differences(item, actual[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is missing"
    elif isinstance(recorded, list) and isinstance(actual, list) and len(recorded) == len(actual):
        for index, pair in enumerate(zip(recorded, actual, strict=True)):
            yield from differences(*pair, f"{path}[{index}]")
    # As text, 1, 1.0 and true differ.
    elif (was := _text(recorded)) != (now := _text(actual)):
        yield f"{path} was {was}, and is {now}"


def load(name: str) -> Recording:
    return dict(json.loads((FOLDER / f"{name}.json").read_text()))


def save(name: str, recording: Recording) -> None:
    (FOLDER / f"{name}.json").write_text(_lay_out(recording, "") + "\n")


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _lay_out(value: Any, indent: str) -> str:
    """Returns JSON in which a small object, such as a port, takes one line."""
    line = json.dumps(value)
    if not isinstance(value, dict | list) or (indent and len(line) <= 600):
        return line
    inner = indent + " "
    if isinstance(value, list):
        items = [_lay_out(item, inner) for item in value]
    else:
        items = [f"{json.dumps(key)}: {_lay_out(item, inner)}" for key, item in value.items()]
    return f"{line[0]}\n{inner}" + f",\n{inner}".join(items) + f"\n{indent}{line[-1]}"
