"""Who can reach a fabric, and what they can do to its owner's files."""

import contextlib
import errno
import stat
import subprocess

import pytest

from control import Client
from harness import LOOPBACK, TIMEOUT, USER, Fabric, free_port, is_listening
from sites import join_two_sites

GUEST, STRANGER = 4321, 4322
CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"

needs_root = pytest.mark.skipif(USER is None, reason="only root can act as other users")


@pytest.fixture
def host(host):
    """Others can enter its home, so that only ibemu keeps them out."""
    host.home.chmod(0o755)
    return host


def run_as(host, user, *command):
    return subprocess.run(
        [str(word) for word in command],
        user=user,
        group=user,
        extra_groups=[],
        cwd=host.home,
        env=host.env,
        capture_output=True,
        text=True,
        timeout=TIMEOUT,
    )


def up(host, umask, *options):
    script = f'umask {umask}; ibemu up --fabric ./shared --topology star:2 "$@"'
    host.run("sh", "-c", script, "sh", *options)
    return Fabric(host, "./shared")


def refusals(host, user):
    """Of the command, and of a program that has only the library."""
    exports = host.run("ibemu", "env", "--fabric", "./shared").stdout
    results = [
        run_as(host, user, "ibemu", "down", "--fabric", "./shared"),
        run_as(host, user, "sh", "-c", exports + "ibv_devinfo"),
    ]
    assert all(result.returncode != 0 for result in results)
    return [result.stderr for result in results]


@needs_root
@pytest.mark.parametrize("mode", [0o700, 0o755])
def test_another_user_is_kept_out(host, mode):
    host.run("mkdir", "-m", f"{mode:o}", "shared")
    fabric = up(host, "0")
    assert all("Permission denied" in text for text in refusals(host, STRANGER))

    fabric.socket_path.parent.chmod(0o755)
    fabric.socket_path.chmod(0o666)
    assert all(f"has not given --allow-user {STRANGER}" in t for t in refusals(host, STRANGER))


@needs_root
def test_only_the_allowed_user_gets_in(host):
    fabric = up(host, "077", "--allow-user", GUEST, "--capture", "secret.pcapng")
    port = free_port()
    server = fabric.start("node1", "ibv_rc_pingpong", "-n", 50, "-p", port)
    server.wait_until(lambda: is_listening(port), "it listened")
    on_node2 = ("ibemu", "run", "--fabric", "./shared", "--node", "node2", "--")
    with fabric.carrying("node2", "node1", 50):
        client = run_as(host, GUEST, *on_node2, "ibv_rc_pingpong", "-n", 50, "-p", port, LOOPBACK)
        assert "50 iters in" in client.stdout, client.stderr
        server.wait()

    assert all(f"has not given --allow-user {STRANGER}" in t for t in refusals(host, STRANGER))
    assert "Permission denied" in run_as(host, STRANGER, "cat", "secret.pcapng").stderr
    assert (
        run_as(host, GUEST, "find", "shared/ibemu-nodes", "-writable", "!", "-type", "l").stdout
        == ""
    )


@needs_root
def test_a_leading_zero_lets_in_no_other_user(host):
    up(host, "022", "--allow-user", f"1,0{GUEST}")
    status = ("ibemu", "status", "--fabric", "./shared")
    assert run_as(host, GUEST, *status).returncode == 0
    assert "has not given --allow-user" in run_as(host, int(str(GUEST), 8), *status).stderr


@needs_root
def test_a_guests_capture_is_written_with_the_guests_rights(host):
    up(host, "022", "--allow-user", GUEST)
    notes = host.write("notes", "the owner's")
    result = run_as(host, GUEST, "ibemu", "capture", "--fabric", "./shared", notes)
    assert "Permission denied" in result.stderr
    assert notes.read_text() == "the owner's"


def test_no_request_names_a_file_outside_the_nodes_tree(host):
    fabric = up(host, "022")
    with contextlib.closing(Client(fabric.socket_path)) as client:
        assert client.call("sysfs")["ok"]
        for name in ("..", "../../x", "/tmp", "."):
            assert client.call("join", network=f"id {name}")["errno"] == errno.EINVAL
            assert client.call("sysfs", node=name)["errno"] == errno.EINVAL
            assert client.call("open", file=f"umad0/{name}")["errno"] == errno.ENOENT


def test_others_can_write_nothing_of_the_daemons_whatever_the_umask(host):
    up(host, "0").run("node1", "ibstat")
    modes = [path.lstat().st_mode for path in (host.home / "shared/ibemu-nodes").rglob("*")]
    assert {mode & 0o022 for mode in modes if not stat.S_ISLNK(mode)} == {0}


@needs_root
def test_another_user_cannot_reach_a_trunks_socket(host):
    join_two_sites(host, "shared-memory")
    host.runtime.chmod(0o755)
    (trunk,) = (path for path in host.runtime.iterdir() if path.is_socket())
    assert "PermissionError" in run_as(host, STRANGER, "python3", "-c", CONNECT, trunk).stderr
