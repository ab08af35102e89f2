// SEND is two-sided: the sender says what, the receiver says where, and both get a completion.
//
//   server$ rc_send
//   client$ rc_send server
#include "endpoint.h"

enum { BUFFER_SIZE = 256 };

static void run_server(struct endpoint* end, int peer) {
  // The receive goes first, so that it is there before the client can possibly send.
  struct ibv_sge room = piece(end, 0, BUFFER_SIZE);
  struct ibv_recv_wr request = {.sg_list = &room, .num_sge = 1};
  struct ibv_recv_wr* refused = NULL;
  must_be_zero(ibv_post_recv(end->qp, &request, &refused), "ibv_post_recv");
  connect_endpoint(end, peer);

  const struct ibv_wc wc = next_completion(end);
  printf("received %u bytes: %.*s\n", wc.byte_len, (int)wc.byte_len, end->buffer);
}

static void run_client(struct endpoint* end, int peer) {
  connect_endpoint(end, peer);

  const int length = snprintf(end->buffer, BUFFER_SIZE, "Greetings from LID %u", end->port.lid);
  struct ibv_sge message = piece(end, 0, length);
  struct ibv_send_wr request = {
      .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED, .sg_list = &message, .num_sge = 1};
  struct ibv_send_wr* refused = NULL;
  must_be_zero(ibv_post_send(end->qp, &request, &refused), "ibv_post_send");

  // The buffer is the adapter's until the server's ACK has made this completion.
  next_completion(end);
  printf("sent %d bytes\n", length);
}

int main(int argc, char** argv) {
  const struct options options = parse_options(argc, argv);
  struct endpoint end = open_endpoint(BUFFER_SIZE, 0);
  const int peer = meet_peer(options);
  (options.server ? run_client : run_server)(&end, peer);
  close_endpoint(&end, peer);
}
