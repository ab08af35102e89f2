// rdma_cm connects two QPs as sockets connect: by IP address and port. It finds the adapter and the
// path, trades QP numbers and PSNs in management packets, and takes the QP to RTS. So this program
// needs no TCP connection and no ibv_modify_qp().
//
//   server$ cm_echo
//   client$ cm_echo server      # On hardware, the address of the server's IPoIB interface.
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#include "must.h"
#include "side_channel.h"  // Only for the command line, and to look up the address.

enum { MESSAGE_SIZE = 64, TIMEOUT_MS = 2000 };

static struct {
  char in[MESSAGE_SIZE];
  char out[MESSAGE_SIZE];
} buffers;

/// Each step of rdma_cm ends in an event. Returns the id that it is about.
static struct rdma_cm_id* expect(struct rdma_event_channel* channel, enum rdma_cm_event_type type) {
  struct rdma_cm_event* event = NULL;
  must(rdma_get_cm_event(channel, &event) == 0, "rdma_get_cm_event");
  if (event->event != type) {
    fprintf(stderr, "%s with status %d\n", rdma_event_str(event->event), event->status);
    exit(EXIT_FAILURE);
  }
  struct rdma_cm_id* id = event->id;
  rdma_ack_cm_event(event);
  return id;
}

/// Gives the id a QP, with CQs of rdma_cm's making, and posts a receive before the peer can send.
static struct ibv_mr* prepare(struct rdma_cm_id* id) {
  struct ibv_qp_init_attr init = {
      .qp_type = IBV_QPT_RC,
      .sq_sig_all = 1,
      .cap = {.max_send_wr = 1, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1}};
  must(rdma_create_qp(id, NULL, &init) == 0, "rdma_create_qp");
  struct ibv_mr* mr = rdma_reg_msgs(id, &buffers, sizeof buffers);
  must(mr, "rdma_reg_msgs");
  must(rdma_post_recv(id, NULL, buffers.in, MESSAGE_SIZE, mr) == 0, "rdma_post_recv");
  return mr;
}

static void must_complete(int count, const struct ibv_wc* wc) {
  must(count == 1, "waiting for a completion");
  if (wc->status == IBV_WC_SUCCESS) return;
  fprintf(stderr, "%s\n", ibv_wc_status_str(wc->status));
  exit(EXIT_FAILURE);
}

static void send_text(struct rdma_cm_id* id, struct ibv_mr* mr, const char* text) {
  snprintf(buffers.out, MESSAGE_SIZE, "%.*s", MESSAGE_SIZE - 1, text);
  must(rdma_post_send(id, NULL, buffers.out, MESSAGE_SIZE, mr, 0) == 0, "rdma_post_send");
  struct ibv_wc wc;
  must_complete(rdma_get_send_comp(id, &wc), &wc);
}

static void receive_text(struct rdma_cm_id* id) {
  struct ibv_wc wc;
  must_complete(rdma_get_recv_comp(id, &wc), &wc);
  printf("received: %.*s\n", MESSAGE_SIZE, buffers.in);
}

static void release(struct rdma_cm_id* id, struct ibv_mr* mr) {
  rdma_destroy_qp(id);
  rdma_dereg_mr(mr);
  rdma_destroy_id(id);
}

static void run_server(struct rdma_cm_id* listener, struct sockaddr* address) {
  must(rdma_bind_addr(listener, address) == 0, "rdma_bind_addr");
  must(rdma_listen(listener, 1) == 0, "rdma_listen");

  // As with accept(), the connection gets an id of its own.
  struct rdma_cm_id* id = expect(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
  rdma_destroy_id(listener);
  struct ibv_mr* mr = prepare(id);
  must(rdma_accept(id, NULL) == 0, "rdma_accept");
  expect(id->channel, RDMA_CM_EVENT_ESTABLISHED);

  receive_text(id);
  send_text(id, mr, buffers.in);

  // The echo has been acknowledged, so both ends have all that they were waiting for.
  must(rdma_disconnect(id) == 0, "rdma_disconnect");
  expect(id->channel, RDMA_CM_EVENT_DISCONNECTED);
  release(id, mr);
}

static void run_client(struct rdma_cm_id* id, struct sockaddr* address) {
  // From the IP address to a local adapter and the server's GID; then from the GID to a path, with
  // its LID, SL and MTU, which the subnet administrator supplies.
  must(rdma_resolve_addr(id, NULL, address, TIMEOUT_MS) == 0, "rdma_resolve_addr");
  expect(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
  must(rdma_resolve_route(id, TIMEOUT_MS) == 0, "rdma_resolve_route");
  expect(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);

  struct ibv_mr* mr = prepare(id);
  must(rdma_connect(id, NULL) == 0, "rdma_connect");
  expect(id->channel, RDMA_CM_EVENT_ESTABLISHED);

  send_text(id, mr, "Is anybody there?");
  receive_text(id);

  expect(id->channel, RDMA_CM_EVENT_DISCONNECTED);
  must(rdma_disconnect(id) == 0, "rdma_disconnect");  // Answers the server's.
  release(id, mr);
}

int main(int argc, char** argv) {
  const struct options options = parse_options(argc, argv);
  struct addrinfo* address = look_up(options);
  struct rdma_event_channel* channel = rdma_create_event_channel();
  must(channel, "rdma_create_event_channel");
  struct rdma_cm_id* id = NULL;
  must(rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) == 0, "rdma_create_id");

  (options.server ? run_client : run_server)(id, address->ai_addr);

  rdma_destroy_event_channel(channel);
  freeaddrinfo(address);
}
