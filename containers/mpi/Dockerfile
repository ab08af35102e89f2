# An image of your own: Open MPI, an SSH server by which mpirun reaches the other nodes, and ibemu.
ARG BASE=debian:12-slim
ARG IBEMU=ibemu
FROM ${IBEMU} AS ibemu

FROM ${BASE}
RUN apt-get update && apt-get install --yes --no-install-recommends \
      gcc libc6-dev libopenmpi-dev openmpi-bin openssh-client openssh-server \
 && useradd --uid 1000 --create-home --password '*' mpi
COPY allreduce.c /src/
RUN mpicc -O2 -o /usr/local/bin/allreduce /src/allreduce.c

COPY --from=ibemu /opt/ibemu /opt/ibemu
ENV PATH=/opt/ibemu/bin:$PATH

# Every container of this image has the same key, so keep it to a private network.
USER mpi
WORKDIR /home/mpi
RUN mkdir -m 700 .ssh && ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519 \
 && cp .ssh/id_ed25519.pub .ssh/authorized_keys \
 && printf 'Port 2222\nStrictHostKeyChecking no\nLogLevel error\n' > .ssh/config
