"""How fabrics start, are shared, and end."""

import json
import os
import signal
import stat

import pytest

from harness import USER, Fabric, is_alive, wait_for

HOLD = "ibemu status --json; echo held >&2; while [ ! -e release ]; do sleep 0.05; done"


def test_runs_started_at_once_share_one_daemon_that_ends_with_the_last(host):
    runs = [host.start("ibemu", "run", "--", "sh", "-c", HOLD) for _ in range(8)]
    for run in runs:
        run.wait_for_output("held")
    (pid,) = {json.loads(run.stdout)["fabric"]["pid"] for run in runs}

    os.kill(runs.pop(0).pid, signal.SIGKILL)
    assert Fabric(host).daemon_pid == pid

    host.write("release", "")
    assert [run.wait().stderr for run in runs] == ["held\n"] * len(runs)
    wait_for(lambda: not is_alive(pid), "the daemon to end")


def test_a_run_that_meets_an_ending_daemon_starts_another(host):
    loop = "for i in $(seq 40); do ibemu run -- test -c /dev/infiniband/uverbs0 || exit; done"
    for shell in [host.start("sh", "-c", loop) for _ in range(3)]:
        assert shell.wait().stderr == ""


def test_a_fabric_from_up_stays_until_down(host):
    fabric = host.up("star:2")
    pid = fabric.daemon_pid
    fabric.run("node2", "true")
    assert fabric.daemon_pid == pid

    fabric.down()
    assert not (host.runtime / "default/ibemu.sock").exists()
    assert len(host.up("star:3").status()["nodes"]) == 3


def test_a_daemon_started_without_standard_streams_keeps_its_lock(host):
    host.run("sh", "-c", "ibemu up <&- >&- 2>&-")
    assert "already running" in host.run("ibemu", "up", check=False).stderr


def test_a_killed_daemons_socket_does_not_block_the_next(host, fabric):
    fabric.run("node2", "ibstat")
    pid, stale = fabric.daemon_pid, fabric.socket_path
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_alive(pid), "the daemon to die")
    assert stale.is_socket()

    assert "is not running" in host.run("ibemu", "status", check=False).stderr
    assert "State: Active" in host.run("ibemu", "run", "--node", "node2", "ibstat").stdout


def test_a_private_fabric_leaves_nothing_even_if_its_daemon_is_killed(host):
    run = host.start("ibemu", "run", "--topology", "star:2", "--", "sh", "-c", HOLD)
    run.wait_for_output("held")
    pid = json.loads(run.stdout)["fabric"]["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not is_alive(pid), "the daemon to die")
    host.write("release", "")
    assert "the fabric stopped before the command did" in run.wait().stderr
    assert list(host.runtime.iterdir()) == []


def test_a_foreground_fabric_stops_cleanly_on_sigterm(host):
    daemon = host.start("ibemu", "up", "--foreground")
    daemon.wait_until(lambda: host.run("ibemu", "status", check=False).status == 0, "it answered")
    os.kill(daemon.pid, signal.SIGTERM)
    daemon.wait()
    assert not (host.runtime / "default/ibemu.sock").exists()


def test_fabrics_are_apart_by_name(host):
    host.up("star:2", name="small")
    host.up("star:5", name="large")
    status = host.run("ibemu", "status", "--json", env={"IBEMU_FABRIC": "large"}).stdout
    assert len(json.loads(status)["nodes"]) == 5
    assert len(Fabric(host, "small").status()["nodes"]) == 2


def test_a_fabrics_directory_may_be_too_long_for_a_socket_address(host):
    fabric = host.up("star:2", name="./" + "long " * 40)
    assert "State: Active" in fabric.run("node2", "ibstat").stdout


def test_a_fabric_in_the_users_own_directory_leaves_its_files_alone(host):
    notes = host.write("notes", "mine")
    fabric = host.up("star:2", name=".")
    fabric.run("node1", "ibstat")
    fabric.down()
    assert notes.read_text() == "mine"


def test_the_socket_is_private_whatever_the_umask(host):
    host.run("sh", "-c", "umask 0; ibemu up")
    control_socket = Fabric(host).socket_path
    modes = [stat.S_IMODE(p.stat().st_mode) for p in (control_socket, *control_socket.parents[:2])]
    assert modes == [0o600, 0o700, 0o700]


@pytest.mark.skipif(USER is None, reason="only root can make another user's directory")
@pytest.mark.parametrize("command", [["up"], ["status"], ["run", "--sm", "none", "true"]])
def test_refuses_a_runtime_directory_of_another_user(host, command):
    host.runtime.mkdir(mode=0o755)
    result = host.run("ibemu", *command, check=False)
    assert result.status == 1
    assert f"{host.runtime} belongs to another user" in result.stderr
