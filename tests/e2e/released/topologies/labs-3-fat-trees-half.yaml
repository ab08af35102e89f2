# Each leaf has four nodes and two cables up: the tree is oversubscribed 2:1.
version: 1
base: fat-tree:2,2,4
routing: fat-tree
pacing: {time-scale: 1000}
