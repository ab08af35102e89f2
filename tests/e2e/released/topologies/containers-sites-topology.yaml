# Two leaves and two spines, each a daemon of its own, on UDP trunks.
version: 1
base: fat-tree:2,2,1
sites:
  - {name: leaf1, switches: [leaf1], address: leaf1}
  - {name: leaf2, switches: [leaf2], address: leaf2}
  - {name: spine1, switches: [spine1], address: spine1}
  - {name: spine2, switches: [spine2], address: spine2}
