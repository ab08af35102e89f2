# One process can play every part: ibemu0 and ibemu1 are the two ends, a switch apart on each of
# their ports, and ibemu2 can sit between them.
version: 1
switches: [left, right]
nodes:
  - {name: node1, adapters: 3, ports: 2}
cables:
  - [left:8, right:8]
  - [node1:1, left:1]
  - [node1:2, left:2]
  - [node1/ibemu1:1, right:1]
  - [node1/ibemu1:2, right:2]
  - [node1/ibemu2:1, right:3]
