version: 1
base: fat-tree:2,1,1
sites:
  - {name: a, switches: [leaf1], address: alpha}
  - {name: b, switches: [spine1, leaf2], address: beta}
