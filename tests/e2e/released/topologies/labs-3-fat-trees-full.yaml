# Each leaf has four nodes and four cables up: the tree is not oversubscribed.
version: 1
base: fat-tree:2,4,4
routing: fat-tree
pacing: {time-scale: 1000}
