version: 1
base: fat-tree:2,1,1
trunks: {mtu: 8000}
sites:
  - name: a
    switches: [leaf1]
    eal: [--no-huge, --no-pci, --no-shconf, -m, 128]
    ends:
      - {port: leaf1:2, device: "net_memif0,bsize=8192,socket=/tmp/memif,role=server"}
  - name: b
    switches: [spine1, leaf2]
    eal: [--no-huge, --no-pci, --no-shconf, -m, 128]
    ends:
      - {port: spine1:1, device: "net_memif0,bsize=8192,socket=/tmp/memif,role=client"}
