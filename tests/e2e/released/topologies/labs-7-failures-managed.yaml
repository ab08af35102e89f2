# Two nodes with three spines between them. The built-in subnet manager outranks OpenSM.
version: 1
base: fat-tree:2,3,1
subnet-manager: {priority: 10}
