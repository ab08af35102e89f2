"""The key of encrypted trunks, as users meet it. Another home stands for another machine."""

import re
import shutil
import socket
import stat
import subprocess

import pytest

from harness import LOOPBACK, USER, Fabric, give_to_user, wait_for
from sites import Sites, join_two_sites, two_sites

KEY = ".config/ibemu/trunk.key"


@pytest.fixture
def topology(host):
    return host.write("sites.yaml", two_sites(host, "udp"))


def start(host, topology, site, check=True, **env):
    up = ("ibemu", "up", "--fabric", site, "--topology", topology, "--site", site)
    return host.run(*up, env={name: str(value) for name, value in env.items()}, check=check)


def folder(host, name, mode=0o700):
    path = host.home / name
    path.mkdir(mode)
    give_to_user(path)
    return path


def trunk(host, site):
    return next(end for end in Fabric(host, site).status()["trunks"] if end["site"] == site)


def wait_until_connected(host):
    wait_for(lambda: all(trunk(host, site)["connected"] for site in "ab"), "the trunk")


def warning(host, site, part):
    def find():
        return next((text for text in Fabric(host, site).status()["warnings"] if part in text), "")

    return wait_for(find, f"a warning with '{part}'")


def test_sites_of_one_user_need_no_set_up_and_show_the_key_nowhere(host):
    pair = join_two_sites(host, "udp", mtu=576)
    pair.run_pair("ibv_rc_pingpong", packets=4000)

    key = host.home / KEY
    assert stat.S_IMODE(key.stat().st_mode) == 0o600
    assert re.fullmatch(r"[0-9a-f]{64}\n", key.read_text())
    logs = "".join(log.read_text() for log in host.runtime.glob("*/ibemu.log"))
    assert "is connected" in logs
    assert key.read_text().strip() not in logs + str(pair.status())
    assert pair.status()["warnings"] == []


def test_shared_memory_needs_no_key(host):
    join_two_sites(host, "shared-memory")
    assert list(host.home.rglob("trunk.key")) == []


@pytest.mark.parametrize("home", ["missing", "read-only", "another user's"])
def test_a_user_with_no_home_to_write_in_needs_no_set_up(host, topology, home):
    path = host.home / "home"
    if home == "read-only":
        folder(host, "home", 0o500)
    elif home == "another user's":
        if USER is None:
            pytest.skip("only root can make another user's folder")
        path.mkdir()
        path.chmod(0o777)
    for site in "ab":
        start(host, topology, site, HOME=path)
    wait_until_connected(host)
    assert list(host.home.rglob("trunk.key")) == [host.runtime / "trunk.key"]


def test_a_missing_key_is_named_and_copying_the_file_is_enough(host, topology):
    beta = folder(host, "beta")
    start(host, topology, "a")
    start(host, topology, "b", HOME=beta)

    assert f"{beta / KEY}, which was missing" in warning(host, "b", "Copy site a's key file")
    assert str(host.home / KEY) in warning(host, "a", "site b has another key")
    assert trunk(host, "a")["discards"]["wrong_key"] > 0
    assert "down: the peer has another key" in Fabric(host, "a").ibemu("status").stdout
    assert "another key" in Fabric(host, "a").run("node1", "true").stderr

    (beta / KEY).chmod(0o644)
    shutil.copyfile(host.home / KEY, beta / KEY)
    warning(host, "b", "has mode 0644")
    assert not trunk(host, "b")["connected"]

    (beta / KEY).chmod(0o600)
    wait_until_connected(host)
    wait_for(lambda: Fabric(host, "a").status()["warnings"] == [], "the warnings to go")


def test_the_topology_names_a_key_file_and_the_environment_overrides_it(host):
    named, other = host.write("lab.key", "ab" * 32), host.write("other.key", "cd" * 32 + "\r\n")
    for key in (named, other):
        key.chmod(0o600)
    text = two_sites(host, "udp").replace("trunks: {", f"trunks: {{key-file: {named}, ")
    pair = Sites(host, text, {"node1": "a", "node2": "b"})
    assert not (host.home / KEY).exists()

    pair.site("b").down()
    start(host, pair.topology, "b", IBEMU_TRUNK_KEY_FILE=other)
    assert "missing" not in warning(host, "b", f"another key than the one in {other}")
    assert not trunk(host, "a")["connected"]


def test_a_bad_key_file_keeps_a_site_from_starting(host, topology):
    key = host.write("bad.key", "ab" * 31)
    key.chmod(0o600)
    for path, cause in [
        (key, "has 62 digits"),
        (host.home / "no/such.key", "is missing"),
        ("bad.key", "absolute path"),
    ]:
        result = start(host, topology, "a", check=False, IBEMU_TRUNK_KEY_FILE=path)
        assert (result.status, cause in result.stderr) == (1, True)


def test_a_peer_of_a_release_without_encryption_is_named(host, topology):
    start(host, topology, "a")
    port = int(re.search(r"first-port: (\d+)", topology.read_text())[1])
    with socket.socket(type=socket.SOCK_DGRAM) as peer:
        peer.bind((LOOPBACK, port + 1))
        peer.sendto(b"IBTK\x02".ljust(80, b"\0"), (LOOPBACK, port))
    assert str(host.home / KEY) in warning(host, "a", "site b runs an older ibemu")
    assert trunk(host, "a")["discards"]["unencrypted"] == 1


@pytest.mark.skipif(USER is None, reason="only root can act as two users")
@pytest.mark.parametrize(("own", "roots"), [("a", "b"), ("b", "a")])
def test_shared_memory_joins_no_other_user_not_even_root(host, own, roots):
    meeting = folder(host, "meeting")
    text = two_sites(host, "shared-memory").replace("{medium", f"{{directory: {meeting}, medium")
    topology = host.write("sites.yaml", text)
    start(host, topology, own)
    up = ("ibemu", "up", "--foreground", "--fabric", host.home / "root", "--topology", topology)
    with subprocess.Popen([*up, "--site", roots], env=host.env) as daemon:
        try:
            wait_for(lambda: any(path.is_socket() for path in meeting.iterdir()), "the socket")
            for path in meeting.iterdir():
                path.chmod(0o666)
            wait_for(lambda: "user 0 tried to be the peer" in trunk(host, own)["cause"], "refusal")
            assert trunk(host, own)["discards"]["foreign"] > 0
        finally:
            daemon.terminate()
