# Two sites with 2 km of fibre between them. Credit takes 20 us to come back, in which time the cable
# could carry 250 kB, and the buffer at its end has 64 KiB. So a lone flow stalls, and gets a quarter
# of the cable. Try, with the labs' tools:
#   meter near:2 flows --size 2MiB node1,node2
version: 1
switches: [near, far]
nodes: [node1, node2]
cables:
  - [node1:1, near:1]
  - {ends: [near:2, far:2], delay: 10us}
  - [node2:1, far:1]
pacing: {time-scale: 1000}
