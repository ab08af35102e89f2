# Partitions keep two tenants apart: red has node1 and node2, and blue has node3 and node4. Each
# node has its tenant's P_Key at index 1. In the default partition, at index 0, the nodes are limited
# members: they reach node5, a shared server, but not each other.
version: 1
base: star:5
partitions:
  - {name: default, pkey: 0x7fff, full: [node5], limited: all}
  - {name: red, pkey: 0x10, full: [node1, node2]}
  - {name: blue, pkey: 0x20, full: [node3, node4]}
