# ring.yaml, routed up/down.
version: 1
base: ring:5
routing: {engine: up-down, roots: [sw1]}
subnet-manager: {lifetime: off}
pacing: {time-scale: 1000}
