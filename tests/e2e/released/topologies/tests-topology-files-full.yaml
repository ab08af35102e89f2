version: 1
defaults: {speed: HDR, mtu: 2048, delay: 1.5us}
switches:
  - sw1
  - name: sw2
    ports: 8
    speed: QDR
    vls: 2
    buffer: 16KiB
    guid: 0x0200000000000001
    description: the old switch
nodes:
  - node1
  - name: node2
    adapters: 2
    address: [10.1.0.2, "fd00::2"]
  - name: node3
    adapters:
      - {ports: 2, mtu: 1024}
cables:
  - [node1:1, sw1:1]
  - [node2:1, sw1:2]
  - [node2/ibemu1:1, sw2:1]
  - {ends: [node3:1, sw1:3], speed: NDR, width: 2x, delay: 5ns}
  - [node3:2, sw2:2]
  - {ends: [sw1:6, sw2:6], speed: EDR}
routing: {engine: up-down, roots: [sw2], lmc: 1, adaptive: true}
partitions:
  - {name: storage, pkey: 0x8010, full: [node3:2], limited: all}
  - {pkey: 2, full: [node2]}
subnet-manager:
  port: node1:1
  priority: 3
  lifetime: off
  sl-to-vl: [0, 1]
  high-priority-vls: [{vl: 1, weight: 64}]
pacing: {time-scale: 1000}
