# The smallest subnet: two adapters and one cable. With no switch, a node runs the subnet manager.
version: 1
nodes: [node1, node2]
cables:
  - [node1:1, node2:1]
subnet-manager: {port: node1:1}
