"""The tables of `ibemu status`."""

import json
import re
import unicodedata

import pytest

from descriptions import DESCRIPTIONS, SHOWN, hostile_fabric
from harness import wait_for


def table(text, *headings):
    """The lines of the table that has these headings, without them."""
    blocks = (block.splitlines() for block in text.split("\n\n"))
    return next(lines[1:] for lines in blocks if set(headings) <= set(lines[0].split()))


def status(host, *options, columns=None):
    """On a terminal of that width, or else into a file, where $COLUMNS must not count."""
    if columns is None:
        return host.run("ibemu", "status", *options, env={"COLUMNS": "20"}).stdout
    command = f"stty cols {columns}; ibemu status {' '.join(options)}"
    return host.run("script", "-qec", command, "/dev/null").stdout.replace("\r\n", "\n")


def width(line):
    return sum(2 if unicodedata.east_asian_width(letter) == "W" else 1 for letter in line)


def test_numbers_end_under_their_headings(host, fabric):
    fabric.run_pair("ibv_rc_pingpong", "-n", 300)
    heading, *rows = status(host).split("\n\n")[1].splitlines()
    ports = fabric.ports()
    for row in rows:
        counters = ports[row.split()[0]]["counters"]
        for title, counter in (("BYTES SENT", "xmit_bytes"), ("RECEIVED", "rcv_packets")):
            assert row[: heading.index(title) + len(title)].endswith(f" {counters[counter]}")
        assert row[heading.index("STATE") :].startswith("Active")
    assert len(rows) == 12


def test_a_narrow_terminal_first_rounds_counts_then_loses_columns(host):
    name = "a-node-with-a-long-name"
    topology = (
        f"version: 1\nswitches: [sw1]\nnodes: [node1, {name}]\n"
        f"cables: [[node1:1, sw1:1], [{name}:1, sw1:2]]\n"
    )
    fabric = host.up(host.write("long.yaml", topology))
    fabric.run_pair("ibv_rc_pingpong", "-s", 1 << 20, "-m", 256, "-n", 30, client=name)
    whole = status(host).split("\n\n")[1]
    rounded = status(host, columns=max(map(len, whole.splitlines())) - 1)
    assert re.search(r"^node1:1 .* 12\dk +12\dk +3\d\.\dM ", rounded, re.MULTILINE)
    assert "No room" not in rounded

    narrow = status(host, columns=80)
    assert re.search(rf"^{name}:1 +sw1:2 +Active ", narrow, re.MULTILINE)
    assert "(No room for BYTES SENT, LINK" in narrow


def test_takes_its_width_from_the_terminal(host, fabric):
    assert "No room" in status(host, columns=50)
    assert "No room" not in status(host)


@pytest.mark.parametrize("columns", [24, 40, 80])
def test_every_line_fits(host, columns):
    fabric = hostile_fabric(host)
    fabric.add_fault("credit-stall", "sw1:2")
    fabric.start_pair("ibv_rc_pingpong", "-e")
    wait_for(lambda: "by a fault" in status(host, "--credits"), "a stall")
    text = status(host, "--qps", "--credits", columns=columns)
    assert max(map(width, text.splitlines())) <= columns
    assert "Warning" in text


def test_descriptions_stay_text(host):
    fabric = hostile_fabric(host)
    text = status(host)
    assert dict(line.split(maxsplit=1) for line in table(text, "DESCRIPTION")) == SHOWN
    assert f"{SHOWN['sw1']}:" in text.partition("Warning: the routes have a credit loop")[2]
    assert text.replace("\n", "").isprintable()

    log = (fabric.socket_path.parent / "ibemu.log").read_text()
    assert SHOWN["sw1"] in log
    assert log.replace("\n", "").isprintable()

    as_json = status(host, "--json")
    assert as_json.isascii()
    assert as_json.replace("\n", "").isprintable()
    assert fabric.status()["nodes"][2]["adapters"][0]["description"] == DESCRIPTIONS["node3"]


def test_qps_on_request(host, fabric):
    assert "No QPs." in status(host, "--qps")
    # The first message is lost and not sent again, so both ends stand still.
    loss = fabric.add_fault("drop", "node2:1")
    fabric.start_pair("ibv_uc_pingpong", "-e", "-r", 77)
    wait_for(lambda: fabric.fired(loss), "the first message")
    assert "PEER QP" not in status(host)

    ours, theirs = (line.split() for line in table(status(host, "--qps"), "QP", "SENDS"))
    port, pid, _, kind, state, peer_lid, peer_qp, _, receives = ours
    assert (port, kind, state) == ("node1:1", "UC", "RTS")
    assert int(pid) == fabric.processes("node1")[0]["pid"]
    assert (int(peer_lid), peer_qp) == (fabric.ports()["node2:1"]["lid"], theirs[2])
    assert int(receives) == 77
    processes = json.loads(status(host, "--qps", "--json"))["processes"]
    assert [(each["program"], each["count"]) for each in processes] == [("ibv_uc_pingpong", 1)] * 2


def test_credits_show_back_pressure(host):
    topology = "version: 1\nbase: star:2\nsubnet-manager: {lifetime: off}\n"
    fabric = host.up(host.write("lossless.yaml", topology))
    assert "CREDIT" not in status(host)
    fault = fabric.add_fault("credit-stall", "sw1:1")
    ends = fabric.start_pair("ibv_rc_pingpong", "-e", "-n", 1, "-s", 1 << 20)

    def lanes():
        listed = json.loads(status(host, "--credits", "--json"))["lanes"]
        return {lane["port"]: lane for lane in listed if lane["vl"] == 0}

    wait_for(lambda: lanes().get("node2:1", {}).get("stall"), "the sender to run out of credit")
    rows = "\n".join(table(status(host, "--credits"), "CREDIT"))
    assert re.search(r"^sw1:1 +node1:1 +0 +0 +1024 +10\d\d +[\d.]+ s, by a fault$", rows, re.M)
    assert re.search(r"^node2:1 +sw1:2 +0 +1?\d +1024 +0 +[\d.]+ s, behind sw1:1 VL 0$", rows, re.M)

    fabric.ibemu("fault", "remove", fault)
    for end in ends:
        end.wait(check=False)
    wait_for(lambda: lanes()["sw1:1"]["queued"] == 0, "the queue to drain")
    wait_for(lambda: lanes()["node2:1"]["credit"] == 1024, "the credit to come back")
