# Quality of service: when SL 0 and SL 1 compete for a cable, SL 1 gets three quarters of it. Pacing
# gives the cables a rate to compete for. Try, with the labs' tool:
#   flows --race node1,node3 node2,node3,sl=1
version: 1
base: star:3
subnet-manager:
  sl-to-vl: [0, 1]
  # A weight counts blocks of 64 bytes, and the largest packet has 65.
  low-priority-vls: [{vl: 0, weight: 65}, {vl: 1, weight: 195}]
pacing: {time-scale: 1000}
