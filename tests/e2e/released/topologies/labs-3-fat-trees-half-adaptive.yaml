# half.yaml, but a leaf may choose either cable up.
version: 1
base: fat-tree:2,2,4
routing: {engine: fat-tree, adaptive: true}
pacing: {time-scale: 1000}
