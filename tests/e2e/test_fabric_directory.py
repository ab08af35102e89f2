"""What is planted in a fabric's directory leads nowhere, and a daemon ends with its directory."""

import os
import signal
import stat
from pathlib import Path

import pytest

from compiler import jail
from harness import Fabric, is_alive, wait_for

PORT = "sys/class/infiniband/ibemu0/ports/1"
PLANTS = {
    "symbolic link": "ln -s $HOME/outside/file",
    "dangling link": "ln -s $HOME/outside/new",
    "folder's link": "ln -s $HOME/outside",
    "hard link": "ln $HOME/outside/file",
    "FIFO": "mkfifo",
}


@pytest.fixture
def outside(host):
    """A folder that must be as it was when the test ends."""
    host.run("sh", "-c", "mkdir outside && echo precious >outside/file && chmod 640 outside/file")
    folder = host.home / "outside"
    yield folder
    assert os.listdir(folder) == ["file"]
    assert ((folder / "file").read_text(), mode_of(folder / "file")) == ("precious\n", 0o640)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def plant(host, kind, *paths):
    script = f'for path; do rm -rf "$path" && {PLANTS[kind]} "$path" || exit; done'
    host.run("sh", "-c", script, "sh", *paths)


def provoke_failure(fabric):
    fabric.add_fault("verb-error", "node1", "--verb", "ibv_alloc_pd", "--nth", 1)
    fabric.run("node1", "ibv_rc_pingpong", check=False)


@pytest.mark.parametrize("kind", PLANTS)
def test_what_is_planted_before_the_start_is_replaced(host, outside, kind):
    host.run("mkdir", "lab")
    names = ("ibemu.lock", "ibemu.log", "ibemu.sock", "ibemu-nodes", "ibemu-failures.json")
    plant(host, kind, *(f"lab/{name}" for name in names))
    assert "precious" not in str(host.run("ibemu", "why", "--fabric", "./lab", check=False))

    fabric = host.up("star:2", name="./lab")
    assert "State: Active" in fabric.run("node1", "ibstat").stdout
    provoke_failure(fabric)
    fabric.down()

    assert "ibv_alloc_pd failed" in fabric.ibemu("why").stdout


@pytest.mark.parametrize("kind", PLANTS)
def test_what_is_planted_while_it_runs_is_replaced(host, outside, kind):
    fabric = host.up("star:3", name="./lab")
    fabric.run("node1", "ibstat")
    nodes = "lab/ibemu-nodes"
    port_files = (f"{nodes}/0/{PORT}/{name}" for name in ("state", "counters/port_xmit_packets"))
    draft = f"lab/ibemu-failures.json.{fabric.daemon_pid}"
    plant(host, kind, *port_files, draft, f"{nodes}/draft", f"{nodes}/1", f"{nodes}/0/{PORT}/gids")

    assert "State: Active" in fabric.run("node2", "ibstat").stdout
    fabric.run("node1", "sminfo", check=False)
    fabric.run("node2", "smpquery", "-D", "nodeinfo", "0,1,1")
    assert int(fabric.run("node1", "cat", f"/{PORT}/counters/port_xmit_packets").stdout) > 0
    fabric.add_fault("link-down", "node1:1")
    wait_for(lambda: "out of date" in str(fabric.status()["warnings"]) or is_down(fabric), "sysfs")
    provoke_failure(fabric)
    fabric.down()


def is_down(fabric):
    return fabric.run("node1", "cat", f"/{PORT}/state", check=False).stdout == "1: DOWN\n"


def test_a_program_follows_no_link_out_of_its_nodes_files(host, outside):
    fabric = host.up("star:2", name="./lab")
    fabric.run("node1", "ibstat")
    port = f"lab/ibemu-nodes/0/{PORT}"
    plant(host, "symbolic link", f"{port}/lid")
    plant(host, "folder's link", f"{port}/gids")
    plant(host, "FIFO", f"{port}/rate")

    for name in ("lid", "gids/file", "rate"):
        assert "No such file" in fabric.run("node1", "cat", f"/{PORT}/{name}", check=False).stderr
        assert fabric.run("node1", "sh", "-c", f"echo >/{PORT}/{name}", check=False).status != 0


def test_a_link_in_place_of_the_socket_leads_to_no_other_daemon(host, fabric):
    host.run("sh", "-c", f"mkdir lab && ln -s {fabric.socket_path} lab")
    assert "is not running" in host.run("ibemu", "down", "--fabric", "./lab", check=False).stderr
    assert is_alive(fabric.daemon_pid)


def test_captures_the_log_and_the_failures_are_private(host):
    host.run("sh", "-c", "umask 0; mkdir -m 755 lab; touch old.pcapng lab/ibemu.log")
    host.run("sh", "-c", "umask 0; ibemu up --fabric ./lab --allow-user 4321 --capture old.pcapng")
    fabric = Fabric(host, "./lab")
    live = host.start("sh", "-c", "umask 0; exec ibemu capture --fabric ./lab new.pcapng")
    live.wait_for_output("capturing")
    provoke_failure(fabric)
    fabric.down()
    live.wait()

    files = ("old.pcapng", "new.pcapng", "lab/ibemu.log", "lab/ibemu-failures.json")
    assert {mode_of(host.home / name) for name in files} == {0o600}


def test_a_capture_leaves_the_mode_of_standard_output_alone(host):
    host.run("sh", "-c", "umask 022; ibemu run --capture /dev/stdout -- true >out.pcapng")
    assert mode_of(host.home / "out.pcapng") == 0o644
    assert host.tshark("out.pcapng", "frame.number")


@pytest.mark.parametrize(
    "change",
    ["rm -r above/lab", "mv above/lab elsewhere", "mv above elsewhere", "rm above/lab/ibemu.sock"],
)
def test_a_daemon_that_nobody_can_reach_ends(host, change):
    host.run("mkdir", "above")
    fabric = host.up("star:2", name="above/lab")
    pid = fabric.daemon_pid
    program = fabric.start("node1", "ibv_asyncwatch")
    program.wait_until(lambda: fabric.processes("node1"), "it opened the device")

    host.run("sh", "-c", change)

    wait_for(lambda: not is_alive(pid), "the daemon to end")
    program.wait_for_output("IBV_EVENT_DEVICE_FATAL")


def test_a_daemon_that_gets_no_inotify_instance_ends_too(host):
    up = (jail(host, "inotify_init1", verdict="SECCOMP_RET_ERRNO|EMFILE"), "ibemu", "up")
    host.run(*up, "--fabric", "./lab")
    pid = Fabric(host, "./lab").daemon_pid
    host.run("rm", "-r", "lab")
    wait_for(lambda: not is_alive(pid), "the daemon to end")


@pytest.mark.parametrize("removal", ["rm -r lab", "rm -r lab/*"])
def test_it_leaves_the_files_of_the_next_daemon_alone(host, removal):
    pid = host.up("star:2", name="./lab").daemon_pid
    os.kill(pid, signal.SIGSTOP)
    wait_for(lambda: "State:\tT" in Path(f"/proc/{pid}/status").read_text(), "it to stop")
    host.run("sh", "-c", removal)
    fabric = host.up("star:3", name="./lab")
    fabric.run("node3", "ibstat")
    files = set((host.home / "lab").rglob("*"))

    os.kill(pid, signal.SIGCONT)
    wait_for(lambda: not is_alive(pid), "the old daemon to end")

    assert set((host.home / "lab").rglob("*")) == files
    assert len(fabric.status()["nodes"]) == 3
