# As in a GPU cluster: each node has an adapter for each of its two GPUs, and adapter N of every
# node is on switch railN. Traffic between GPUs of the same number never climbs to the spine.
version: 1
defaults: {speed: NDR}
switches: [rail0, rail1, spine]
nodes:
  - {name: node1, adapters: 2}
  - {name: node2, adapters: 2}
  - {name: node3, adapters: 2}
cables:
  - [node1:1, rail0:1]
  - [node2:1, rail0:2]
  - [node3:1, rail0:3]
  - [node1/ibemu1:1, rail1:1]
  - [node2/ibemu1:1, rail1:2]
  - [node3/ibemu1:1, rail1:3]
  - [rail0:4, spine:1]
  - [rail1:4, spine:2]
