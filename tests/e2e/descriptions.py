"""A fabric whose descriptions would be markup, DOT or terminal commands if they were not text."""

import json

from harness import Fabric, Host

DESCRIPTIONS = {
    "node1": "<img src=x onerror=\"document.title='x'\"><script>1</script>",
    "node2": '"]; intruder [label="\\N \\G &lt; &#65; <b>{a|b}</b>\\',
    "node3": "\x1b]0;title\x07\x1b[2J\r\nnext\x7f\x9b31m\u202eright",
    "node4": "節点 ünï {0} %s $(id) `id`",
    "sw1": "</title></text></svg><h1>\x1b[31mswitch",
}
# What people should see of them.
SHOWN = {
    **DESCRIPTIONS,
    "node3": "?]0;title??[2J??next??31m?right",
    "sw1": "</title></text></svg><h1>?[31mswitch",
}


def hostile_fabric(host: Host) -> Fabric:
    """A ring of five, whose credit loop also puts a description into a warning."""
    entries = [{"name": name, "description": text} for name, text in DESCRIPTIONS.items()]
    topology = {"version": 1, "base": "ring:5", "nodes": entries[:-1], "switches": entries[-1:]}
    lines = (f"{key}: {json.dumps(value)}\n" for key, value in topology.items())
    return host.up(host.write("hostile.yaml", "".join(lines)))
