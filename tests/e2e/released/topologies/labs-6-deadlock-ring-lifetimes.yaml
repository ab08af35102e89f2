# ring.yaml, but a packet is discarded after 4.096 us * 2^5 at the head of a queue: here, 131 ms.
version: 1
base: ring:5
routing: min-hop
subnet-manager: {lifetime: 5}
pacing: {time-scale: 1000}
