# A three-level fat tree of 4-port switches: four pods, four cores and 16 nodes. A route crosses one
# switch within a leaf, three within a pod, and five between pods.
version: 1
base: fat-tree:2,2,2,4,2
routing: fat-tree
