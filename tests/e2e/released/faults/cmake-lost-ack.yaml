version: 1
faults:
  - {kind: drop, target: sw1:1, opcode: ack, nth: 1}
