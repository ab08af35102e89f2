version: 1
base: ring:6
routing: up-down
