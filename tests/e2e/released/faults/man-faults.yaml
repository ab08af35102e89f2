version: 1
seed: 7
faults:
  - {kind: drop, target: node2:1, rate: 0.1%, opcode: [send, write]}
  - {kind: link-down, target: node1:1, after-packets: 1000, for: 100ms}
