"""The runner of the labs notices when a page and the truth part company."""

import pytest

from transcript import Transcript, commands_of


def page(body, marks=""):
    return f"# Title\n\n```console {marks}\n{body}\n```\n"


@pytest.mark.parametrize(
    ("marks", "shown", "printed", "agrees"),
    [
        ("", "sw1:2  15", "\tsw1:2 15\n\n", True),
        ("", "sw1:2 15", "sw1:2 16", False),
        ("", "one", "one\ntwo", False),
        ("", "", "a warning", False),
        ("", "one\n...\nfour", "one\ntwo\nthree\nfour", True),
        ("", "four\n...\none", "one\ntwo\nthree\nfour", False),
        ("", "07:09:10.307 pid 14", "23:00:01.000 pid 9", True),
        ("varies", "sw1:2 15 for 900 ms", "sw1:2 0.5 for 1.2 s", True),
        ("varies", "sw1:2 15", "sw1:3 15", False),
        ("varies", "node1 15", "node2 15", False),
    ],
)
def test_output_is_compared(marks, shown, printed, agrees):
    (command,) = commands_of(page(f"$ true\n{shown}", marks))
    assert command.shows(printed) == agrees


@pytest.mark.parametrize("text", ["```sh\ntrue\n```\n", page("true"), page("$ true", "skip")])
def test_no_block_escapes_being_run(text):
    with pytest.raises(AssertionError, match="under"):
        list(commands_of(text))


def test_commands_share_a_shell(host):
    steps = Transcript(host, page("$ word=kept\n$ echo \\\n  $word\nkept")).steps
    assert [step.output for step in steps] == ["", "kept\n"]


@pytest.mark.parametrize(
    ("marks", "body", "complaint"),
    [("", "$ false\n$ touch later", "did not succeed"), ("fails", "$ true", "did not fail")],
)
def test_a_wrong_exit_status_ends_the_run(host, marks, body, complaint):
    with pytest.raises(AssertionError, match=complaint):
        Transcript(host, page(body, marks))
    assert not (host.home / "later").exists()
