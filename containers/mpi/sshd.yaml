# Has the four nodes run an SSH server. Give it to Compose after the file from 'ibemu compose'.
x-sshd: &sshd
  command: [/usr/sbin/sshd, -D, -e, -p, "2222", -h, /home/mpi/.ssh/id_ed25519, -f, /dev/null]

services:
  node1: *sshd
  node2: *sshd
  node3: *sshd
  node4: *sshd
