version: 1
defaults: {speed: HDR, mtu: 4096}
switches:
  - sw1
  - {name: sw2, ports: 36, speed: QDR}
nodes:
  - node1
  - {name: node2, adapters: 2}
  - {name: node3, ports: 2, address: 10.1.0.3}
cables:
  - [node1:1, sw1:1]
  - [node2:1, sw1:2]          # node2's ibemu0
  - [node2/ibemu1:1, sw2:1]   # and its ibemu1
  - [node3:1, sw1:3]
  - [node3:2, sw2:2]
  - {ends: [sw1:8, sw2:8], width: 2x, delay: 500ns}
partitions:
  - {name: storage, pkey: 0x10, full: [node3], limited: all}
