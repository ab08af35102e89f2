# ibemu up --topology fat-tree:2,2,1 --faults bad-day.yaml
version: 1
seed: 7
faults:
  - {kind: drop, target: node2:1, rate: 0.1%, opcode: [send, write]}
  - name: blip
    kind: link-down
    target: node1:1
    after-packets: 1000
    for: 100ms
  - {kind: power-off, target: spine1, after: 50ms}
