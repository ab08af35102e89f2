# Two nodes whose 100 Gb/s cables run 100 times slower: at 1 Gb/s.
version: 1
base: star:2
pacing: {time-scale: 100}
