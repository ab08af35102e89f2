// RDMA READ is one-sided too: the client fetches data from the server's memory. The request is one
// small packet, and the data comes back in place of an ACK.
//
//   server$ rdma_read
//   client$ rdma_read server
#include "endpoint.h"

enum { BUFFER_SIZE = 256 };

static void fetch(struct endpoint* end) {
  // For a READ, this says where the data is to land.
  struct ibv_sge room = piece(end, 0, BUFFER_SIZE);
  struct ibv_send_wr request = {.opcode = IBV_WR_RDMA_READ, .sg_list = &room, .num_sge = 1};
  request.send_flags = IBV_SEND_SIGNALED;
  request.wr.rdma.remote_addr = be64toh(end->peer.address);
  request.wr.rdma.rkey = be32toh(end->peer.rkey);
  struct ibv_send_wr* refused = NULL;
  must_be_zero(ibv_post_send(end->qp, &request, &refused), "ibv_post_send");

  // The buffer holds nothing of use before the completion.
  next_completion(end);
  printf("read: %.*s\n", BUFFER_SIZE, end->buffer);
}

int main(int argc, char** argv) {
  const struct options options = parse_options(argc, argv);
  const bool is_server = options.server == NULL;
  struct endpoint end = open_endpoint(BUFFER_SIZE, is_server ? IBV_ACCESS_REMOTE_READ : 0);
  if (is_server)
    snprintf(end.buffer, BUFFER_SIZE, "This lay in the memory of LID %u", end.port.lid);

  const int peer = meet_peer(options);
  connect_endpoint(&end, peer);
  // The server's program has nothing more to do. Its adapter answers.
  if (!is_server) fetch(&end);
  close_endpoint(&end, peer);
}
