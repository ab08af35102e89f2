"""`ibemu draw`, as Graphviz reads it."""

import json
import re

import pytest

from descriptions import SHOWN, hostile_fabric
from harness import wait_for
from sites import join_two_sites


class Picture:
    def __init__(self, fabric, *options):
        self.drawn = fabric.ibemu("draw", *options)
        laid_out = fabric.host.run("dot", "-Tjson", fabric.host.write("f.dot", self.drawn.stdout))
        assert not re.search("Warning|Error", laid_out.stderr)
        self.graph = json.loads(laid_out.stdout)
        self.devices = {each["name"]: each for each in self.graph["objects"] if "pos" in each}

    def label(self, name):
        return [step["text"] for step in self.devices[name]["_ldraw_"] if step["op"] == "T"]

    def height(self, name):
        return float(self.devices[name]["pos"].split(",")[1])

    def port(self, edge, end):
        return f"{self.graph['objects'][edge[end]]['name']}:{edge[end + 'label']}"

    def cables(self):
        return {(self.port(e, "tail"), self.port(e, "head")): e for e in self.graph["edges"]}

    def route(self):
        """The ports that its arrows leave, in the order of their numbers."""
        hops = sorted(
            (e["label"], ends, e["dir"]) for ends, e in self.cables().items() if "dir" in e
        )
        return [ends[direction == "back"] for _, ends, direction in hops]


def traced(fabric, source, target):
    """The same, by ibtracert, which asks the switches."""
    ports = fabric.ports()
    text = fabric.run(
        source, "ibtracert", *(ports[f"{n}:1"]["lid"] for n in (source, target))
    ).stdout
    hops = re.findall(r'^\[(\d+)\] -> .* "(\w+)', text, re.MULTILINE)
    senders = [source] + [name for _, name in hops]
    return [f"{sender}:{number}" for sender, (number, _) in zip(senders, hops, strict=False)]


def test_draws_every_device_and_cable_by_tier(host):
    fabric = host.up("fat-tree:2,2,2,2,1")
    picture = Picture(fabric)
    ports = fabric.ports()
    drawn = {end: other for a, b in picture.cables() for end, other in ((a, b), (b, a))}
    assert drawn == {name: port["peer"] for name, port in ports.items()}
    assert picture.label("node3") == ["node3", f"LID {ports['node3:1']['lid']}"]
    heights = [
        {picture.height(name) for name in picture.devices if name.startswith(tier)}
        for tier in ("node", "leaf", "spine", "core")
    ]
    assert [len(tier) for tier in heights] == [1, 1, 1, 1]
    assert sorted(heights, key=min) == heights
    assert picture.route() == []


def test_marks_the_route_that_ibtracert_finds(fabric):
    before = Picture(fabric, "--route", "node1", "node2").route()
    assert before == traced(fabric, "node1", "node2")
    assert len(before) == 4

    fabric.add_fault("link-down", before[1])
    wait_for(lambda: not fabric.ibemu("draw", "--route", "node1", "node2").stderr, "a new route")
    picture = Picture(fabric, "--route", "node1", "node2")
    assert picture.route() == traced(fabric, "node1", "node2") != before
    (cut,) = [ends for ends, edge in picture.cables().items() if edge.get("style") == "dashed"]
    assert before[1] in cut
    assert picture.cables()[cut]["label"].strip() == "Down"


def test_says_where_a_route_ends(fabric):
    fabric.add_fault("sm-stop")
    fabric.add_fault("link-down", "node2")
    picture = Picture(fabric, "--route", "node1", "node2")
    assert len(picture.route()) == 3
    cause = "the link between leaf2:1 and node2:1 is down"
    assert cause in picture.drawn.stderr
    assert cause in picture.graph["label"]


def test_a_route_crosses_sites(host):
    sites = join_two_sites(host, "shared-memory")
    for site in "ab":
        there = Picture(sites.site(site), "--route", "node1", "node2")
        assert there.route() == ["node1:1", "leaf1:2", "spine1:2", "leaf2:1"]
        assert there.label("leaf1")[-1] == "site a"
    sites.site("a").down()
    alone = Picture(sites, "--route", "node1", "node2")
    assert "the route does not arrive: site a cannot be reached" in alone.drawn.stderr
    assert alone.cables()["leaf1:1", "node1:1"]["label"].strip() == "unknown"


def test_descriptions_stay_text(host):
    picture = Picture(hostile_fabric(host))
    assert len(picture.devices) == 10
    assert {name: picture.label(name)[1] for name in SHOWN} == SHOWN
    assert picture.drawn.stdout.replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("ends", "status", "cause"),
    [
        (["node1", "nod2"], 1, "unknown switch or node 'nod2'; did you mean 'node2'?"),
        (["leaf1", "node2"], 1, "leaf1 is not a node"),
        (["node1:2", "node2"], 1, "'node1:2' is not a port with a cable; use node1:1"),
        (["node1"], 2, "--route"),
    ],
)
def test_refuses_a_bad_route(host, fabric, ends, status, cause):
    result = host.run("ibemu", "draw", "--route", *ends, check=False)
    assert (result.status, result.stdout) == (status, "")
    assert cause in result.stderr
