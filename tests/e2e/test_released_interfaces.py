"""This build prints the JSON that release 0.1.0 printed, and reads that release's files alike.

released/recordings/ holds the release's answers, as released/record.py wrote them. Never record
them from a later build.
"""

import pytest

from harness import USER
from released.files import FILES
from released.recording import FOLDER, differences, load, mask
from released.scenarios import SCENARIOS
from released.session import record

# Every command of the release's daemon but is_paused, which only its own library could use.
CONTROL_COMMANDS = {
    *("status", "traffic", "join", "leave", "down", "capture", "why", "watch"),
    *("fault_add", "fault_list", "fault_remove", "fault_clear"),
    *("wiring", "ports", "forwarding_table", "credits", "queue_pairs", "route", "timeline"),
    *("sysfs", "open", "attach", "claim_qpn_block", "attach_multicast", "detach_multicast"),
    *("open_xrc_domain", "close_xrc_domain"),
}
NEVER_REFUSED = {
    *("traffic", "leave", "down", "fault_list", "fault_clear", "wiring", "ports", "timeline"),
}
JSON_COMMANDS = ["status", "why", "fault list", "doctor"]
FAILURE_KINDS = {
    *("completion", "event", "flush", "refusal", "drop", "stall", "credit", "connection", "misuse"),
}
NULLABLE_FIELDS = {
    *("advice", "cause", "caused_by", "exit_status", "lid", "node", "obstacle", "peer", "peer_lid"),
    *("peer_qp", "pid", "port", "program", "qp", "reason", "signal", "site", "stall", "status"),
    *("local", "waits_for"),
}
# The one change on purpose: failures with these causes are now `intended`, and so no false alarms.
NOW_INTENDED = {
    "nobody listens there",
    "it was dropped at node2:1 because no process there has QP 0x7777",
}


def with_changes_on_purpose(value):
    if isinstance(value, list):
        return [with_changes_on_purpose(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("cause") in NOW_INTENDED:
        return value | {"intended": True}
    return {key: with_changes_on_purpose(item) for key, item in value.items()}


@pytest.mark.parametrize("name", SCENARIOS | FILES)
def test_answers_are_those_of_the_release(installation, name):
    if name == "another_user" and USER is None:
        pytest.skip("only root can act as other users")
    actual = record((SCENARIOS | FILES)[name], installation)
    recorded = with_changes_on_purpose(load(name))
    assert not (found := [*differences(recorded, actual)]), "\n".join(found)
    assert [*actual] == [*recorded]


@pytest.fixture(scope="module")
def answers():
    """Each recorded question, without its number, and its answer."""
    recordings = (load(name).items() for name in SCENARIOS)
    return [(key.partition(" ")[2], answer) for items in recordings for key, answer in items]


def fields_of(value):
    """Yields each field's name and value, at any depth."""
    if isinstance(value, dict):
        yield from value.items()
        value = [*value.values()]
    if isinstance(value, list):
        for item in value:
            yield from fields_of(item)


def test_every_recording_is_compared():
    names = {str(path.relative_to(FOLDER).with_suffix("")) for path in FOLDER.rglob("*.json")}
    assert names == {*SCENARIOS, *FILES}


def test_every_control_command_is_recorded_with_its_refusals(answers):
    replies = {(q.split()[0], a["ok"]) for q, a in answers if isinstance(a, dict) and "ok" in a}
    assert {command for command, ok in replies if ok} == CONTROL_COMMANDS
    assert {command for command, ok in replies if not ok} >= CONTROL_COMMANDS - NEVER_REFUSED


@pytest.mark.parametrize("command", JSON_COMMANDS)
def test_every_json_command_is_recorded(answers, command):
    assert any(q.startswith(f"ibemu {command} --json") and "json" in a for q, a in answers)


def test_recordings_show_every_kind_of_value(answers):
    fields = [*fields_of([answer for _, answer in answers])]
    assert {value for name, value in fields if name == "kind"} >= FAILURE_KINDS
    assert {name for name, value in fields if value is None} == NULLABLE_FIELDS
    assert {name for name, value in fields if value is not None} >= NULLABLE_FIELDS
    lists = [(name, value) for name, value in fields if isinstance(value, list)]
    assert {name for name, _ in lists} == {name for name, value in lists if value}


@pytest.mark.parametrize(
    ("actual", "found"),
    [
        ({"pid": 8, "list": [1], "drops": {}, "new": 0}, []),
        ({"pid": "8", "list": [1], "drops": {}}, ['.pid was "<int>", and is "<str>"']),
        ({"pid": None, "list": [1], "drops": {}}, ['.pid was "<int>", and is null']),
        ({"pid": 7, "list": [True], "drops": {}}, [".list[0] was 1, and is true"]),
        ({"pid": 7, "list": [1, 1], "drops": {}}, [".list was [1], and is [1, 1]"]),
        ({"pid": 7, "list": [1], "drops": {"a": 1}}, ['.drops was {}, and is {"a": 1}']),
        ({"pid": 7, "drops": {}}, [".list is missing"]),
    ],
)
def test_only_new_fields_and_varying_values_pass_for_the_same(actual, found):
    recorded = mask({"pid": 7, "list": [1], "drops": {}})
    assert [*differences(recorded, mask(actual))] == found
