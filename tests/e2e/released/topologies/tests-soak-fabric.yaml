# node1 to node4 are on one leaf, and node5 to node8 on the other. Packets have no lifetime, so
# that a busy machine loses none of the unreliable streams'.
version: 1
base: fat-tree:2,2,4
subnet-manager: {lifetime: off}
