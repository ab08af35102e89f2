# node1 and node2 on leaf1, node3 and node4 on leaf2, and two spines.
version: 1
base: fat-tree:2,2,2
pacing: {time-scale: 1000}
