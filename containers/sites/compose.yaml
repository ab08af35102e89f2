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
  "leaf1":
    <<: *daemon
    hostname: "leaf1"
    command: [/opt/ibemu/bin/ibemu, up, --foreground, --topology, "/etc/ibemu/topology", --site, "leaf1"]
    volumes:
      - "leaf1-socket:/run/ibemu"
      - type: bind
        source: "./topology.yaml"
        target: /etc/ibemu/topology
        read_only: true
        bind: {create_host_path: false}
      - "trunks:/run/ibemu-trunks"
  "leaf2":
    <<: *daemon
    hostname: "leaf2"
    command: [/opt/ibemu/bin/ibemu, up, --foreground, --topology, "/etc/ibemu/topology", --site, "leaf2"]
    volumes:
      - "leaf2-socket:/run/ibemu"
      - type: bind
        source: "./topology.yaml"
        target: /etc/ibemu/topology
        read_only: true
        bind: {create_host_path: false}
      - "trunks:/run/ibemu-trunks"
  "spine1":
    <<: *daemon
    hostname: "spine1"
    command: [/opt/ibemu/bin/ibemu, up, --foreground, --topology, "/etc/ibemu/topology", --site, "spine1"]
    volumes:
      - "spine1-socket:/run/ibemu"
      - type: bind
        source: "./topology.yaml"
        target: /etc/ibemu/topology
        read_only: true
        bind: {create_host_path: false}
      - "trunks:/run/ibemu-trunks"
  "spine2":
    <<: *daemon
    hostname: "spine2"
    command: [/opt/ibemu/bin/ibemu, up, --foreground, --topology, "/etc/ibemu/topology", --site, "spine2"]
    volumes:
      - "spine2-socket:/run/ibemu"
      - type: bind
        source: "./topology.yaml"
        target: /etc/ibemu/topology
        read_only: true
        bind: {create_host_path: false}
      - "trunks:/run/ibemu-trunks"
  "node1":
    <<: *node
    hostname: "node1"
    environment: {<<: *node-environment, IBEMU_NODE: "node1"}
    volumes:
      - "leaf1-socket:/run/ibemu:ro,nocopy"
  "node2":
    <<: *node
    hostname: "node2"
    environment: {<<: *node-environment, IBEMU_NODE: "node2"}
    volumes:
      - "leaf2-socket:/run/ibemu:ro,nocopy"

volumes:
  "leaf1-socket": {}
  "leaf2-socket": {}
  "spine1-socket": {}
  "spine2-socket": {}
  "trunks": {}
