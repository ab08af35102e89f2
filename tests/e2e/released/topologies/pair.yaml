# One node with two adapters, a switch apart, for the programs that use pair.h.
version: 1
switches: [sw1]
nodes:
  - {name: node1, adapters: 2}
cables:
  - [node1:1, sw1:1]
  - [node1/ibemu1:1, sw1:2]
