# full.yaml, routed up/down by someone who has named only one spine as a root.
version: 1
base: fat-tree:2,4,4
routing: {engine: up-down, roots: [spine1]}
pacing: {time-scale: 1000}
