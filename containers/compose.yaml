# Written by 'ibemu compose'.
x-confined: &confined
  init: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-daemon: &daemon
  <<: *confined
  image: "ibemu"
  environment:
    IBEMU_FABRIC: /run/ibemu
    IBEMU_RUNTIME_DIR: /run/ibemu-trunks
    IBEMU_TRUNK_KEY_FILE: /run/ibemu-trunks/trunk.key
  healthcheck: {test: [CMD, /opt/ibemu/bin/ibemu, status], interval: 2s, retries: 60}

x-node-environment: &node-environment
  IBEMU_FABRIC: /run/ibemu
  LD_PRELOAD: /opt/ibemu/lib/libibemu.so

x-node: &node
  <<: *confined
  image: "ibemu"
  user: "10001"
  entrypoint: [/opt/ibemu/bin/ibemu, run, --wait, --]
  command: [sh, -c, "trap 'exit 0' TERM; sleep infinity & wait"]
  healthcheck:
    test: [CMD-SHELL, "grep -q ACTIVE /sys/class/infiniband/*/ports/*/state"]
    interval: 2s
    retries: 60

services:
  "fabric":
    <<: *daemon
    hostname: "fabric"
    command: [/opt/ibemu/bin/ibemu, up, --foreground, --topology, "star:4"]
    volumes:
      - "fabric-socket:/run/ibemu"
  "node1":
    <<: *node
    hostname: "node1"
    environment: {<<: *node-environment, IBEMU_NODE: "node1"}
    volumes:
      - "fabric-socket:/run/ibemu:ro,nocopy"
  "node2":
    <<: *node
    hostname: "node2"
    environment: {<<: *node-environment, IBEMU_NODE: "node2"}
    volumes:
      - "fabric-socket:/run/ibemu:ro,nocopy"
  "node3":
    <<: *node
    hostname: "node3"
    environment: {<<: *node-environment, IBEMU_NODE: "node3"}
    volumes:
      - "fabric-socket:/run/ibemu:ro,nocopy"
  "node4":
    <<: *node
    hostname: "node4"
    environment: {<<: *node-environment, IBEMU_NODE: "node4"}
    volumes:
      - "fabric-socket:/run/ibemu:ro,nocopy"

volumes:
  "fabric-socket": {}
