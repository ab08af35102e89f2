# The largest two-level fat tree of 36-port switches: 36 leaves, 18 spines and 648 nodes.
version: 1
base: fat-tree:36,18,18
routing: fat-tree
