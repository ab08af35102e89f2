version: 1
defaults: {speed: HDR, mtu: 2048}
switches: [sw1, {name: sw2, ports: 36}]
nodes: [node1, node2]
cables:
  - [node1:1, sw1:1]
  - [node2:1, sw2:1]
  - {ends: [sw1:8, sw2:8], width: 2x}
routing: up-down
