# Two nodes whose 100 Gb/s cables run 10,000 times slower: at 10 Mb/s.
version: 1
base: star:2
pacing: {time-scale: 10000}
