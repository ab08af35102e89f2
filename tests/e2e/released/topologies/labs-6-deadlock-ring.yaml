# Five switches in a ring, with shortest paths, that never discard a packet for its age.
version: 1
base: ring:5
routing: min-hop
subnet-manager: {lifetime: off}
pacing: {time-scale: 1000}
