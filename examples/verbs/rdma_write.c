// RDMA WRITE is one-sided: the client puts data into the server's memory, and the server's program
// posts nothing, polls nothing and is told nothing.
//
//   server$ rdma_write
//   client$ rdma_write server
#include <string.h>

#include "endpoint.h"

enum { MESSAGE_SIZE = 10000 };  // More than two packets can hold.

static void run_server(struct endpoint* end, int peer) {
  // No completion comes here, so the client has to say when it is done. It could also do that with
  // a SEND, or with IBV_WR_RDMA_WRITE_WITH_IMM.
  barrier(peer);
  int count = 0;
  for (int i = 0; i < MESSAGE_SIZE; ++i) count += end->buffer[i] == 'w';
  printf("found %d of the client's bytes in my buffer\n", count);
}

static void run_client(struct endpoint* end, int peer) {
  memset(end->buffer, 'w', MESSAGE_SIZE);
  struct ibv_sge message = piece(end, 0, MESSAGE_SIZE);
  struct ibv_send_wr request = {
      .opcode = IBV_WR_RDMA_WRITE,
      .send_flags = IBV_SEND_SIGNALED,
      .sg_list = &message,
      .num_sge = 1,
      // An address in the server's process, and the key that the server gave out for it.
      .wr.rdma = {.remote_addr = be64toh(end->peer.address), .rkey = be32toh(end->peer.rkey)},
  };
  struct ibv_send_wr* refused = NULL;
  must_be_zero(ibv_post_send(end->qp, &request, &refused), "ibv_post_send");
  next_completion(end);
  printf("wrote %d bytes\n", MESSAGE_SIZE);
  barrier(peer);
}

int main(int argc, char** argv) {
  const struct options options = parse_options(argc, argv);
  // Only the server lets its peer in.
  struct endpoint end = open_endpoint(MESSAGE_SIZE, options.server ? 0 : IBV_ACCESS_REMOTE_WRITE);
  const int peer = meet_peer(options);
  connect_endpoint(&end, peer);
  (options.server ? run_client : run_server)(&end, peer);
  close_endpoint(&end, peer);
}
