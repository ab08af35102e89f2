"""A mistake gives one line that names the cause and the next step."""

import pytest


def complaint(host, *arguments):
    result = host.run("ibemu", *arguments, check=False)
    assert result.status > 0
    assert result.stdout == ""
    (line,) = result.stderr.splitlines()
    assert line.startswith("ibemu: ")
    return line


@pytest.mark.parametrize(
    ("arguments", "cause", "next_step"),
    [
        ("", "subcommand is required", "ibemu --help"),
        ("stauts", "unknown command 'stauts'", "did you mean 'status'"),
        ("run --nod node2 -- true", "unknown option '--nod'", "ibemu run --help"),
        ("run --node", "--node", "ibemu run --help"),
        ("run", "no command", "ibemu run -- "),
        ("run --node node9 -- true", "unknown node 'node9'", "node8"),
        ("run --topology star:2 --node node3 -- true", "unknown node 'node3'", "node1 or node2"),
        ("run --topology star:0 -- true", "star:0", "1"),
        ("run --topology missing.yaml -- true", "'missing.yaml': No such file", "star:N"),
        ("run --topology / -- true", "Is a directory", "star:N"),
        ("run --topology /dev/zero -- true", "/dev/zero", "MiB"),
        ("run --sm opensm -- true", "opensm", "none"),
        ("run --memlock lots -- true", "--memlock", "ibemu run --help"),
        ("run --memlock=-1 -- true", "negative", "ibemu run --help"),
        ("run --capture missing/x.pcapng -- true", "cannot write missing/x.pcapng", "No such"),
        ("up star:4", "unexpected argument 'star:4'", "ibemu up --help"),
        ("status", "fabric 'default' is not running", "ibemu up"),
        ("down --fabric lab", "fabric 'lab' is not running", "ibemu up"),
        ("env", "fabric 'default' is not running", "ibemu up"),
    ],
)
def test_one_line_names_the_cause_and_the_next_step(host, arguments, cause, next_step):
    line = complaint(host, *arguments.split())
    assert cause in line
    assert next_step in line
    assert list(host.runtime.glob("private-*")) == []


@pytest.mark.parametrize("command", ["ibemu up", "ibemu-switchd"])
def test_a_seed_must_be_a_number(host, command):
    result = host.run(*command.split(), "--seed", "1.5", check=False)
    assert result.status > 0
    assert "not a whole number" in result.stderr


@pytest.mark.parametrize(("command", "status"), [("no-such-program", 127), ("/", 126)])
def test_a_command_that_cannot_run_gives_a_shells_status(host, command, status):
    result = host.run("ibemu", "run", "--", command, check=False)
    assert result.status == status
    assert f"cannot run '{command}'" in result.stderr


@pytest.mark.parametrize("option", ["--node", "--topology"])
def test_odd_text_stays_on_one_line(host, option):
    assert "\x1b" not in complaint(host, "run", option, "a\nb\x1b[2J\udcff", "--", "true")


def test_a_refused_start_leaves_the_capture_and_the_running_fabric_alone(host, fabric):
    capture = host.write("kept.pcapng", "precious")
    pid = fabric.daemon_pid
    assert "already running" in complaint(host, "up", "--capture", capture)
    assert "star:0" in complaint(host, "run", "--capture", capture, "--topology", "star:0", "true")
    assert (capture.read_text(), fabric.daemon_pid) == ("precious", pid)


def test_a_full_disk_stops_the_capture_and_not_the_fabric(host):
    result = host.run("ibemu", "run", "--capture", "/dev/full", "--", "ibstat")
    assert "State: Active" in result.stdout
    assert result.stderr == "ibemu: warning: the capture has stopped: No space left on device\n"


@pytest.mark.parametrize("command", ["compose", "status --json", "draw", "env", "--help"])
def test_output_that_cannot_be_written_is_a_failure(host, fabric, command):
    result = host.run("sh", "-c", f"ibemu {command} >/dev/full", check=False)
    assert result.status == 1
    assert result.stderr.startswith("ibemu: cannot write")
