// Uploads some blocks by RDMA WRITE, and then SENDs a receipt with their checksum, which the server
// verifies. That is the plan, at least: THIS PROGRAM HAS FIVE BUGS, all in this file.
//
//   server$ upload
//   client$ upload server
#include <infiniband/verbs.h>
#include <string.h>

#include "must.h"
#include "side_channel.h"

enum { PORT = 1, DEPTH = 16, BLOCKS = 64, BLOCK_SIZE = 1024 };

struct receipt {
  uint32_t blocks;
  uint32_t checksum;
};

/// All the registered memory, which has the same layout at both ends.
static struct {
  uint8_t blocks[BLOCKS][BLOCK_SIZE];
  struct receipt receipt;
} memory;

/// What each end tells the other. Both run on the same kind of machine.
struct contact {
  uint64_t blocks;
  uint32_t rkey, qp_num, psn, lid;
};

static struct ibv_context* context;
static struct ibv_pd* pd;
static struct ibv_mr* mr;
static struct ibv_cq* cq;
static struct ibv_qp* qp;
static struct contact local, remote;

static void create_objects(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  must(devices && *devices && (context = ibv_open_device(*devices)), "opening an adapter");
  ibv_free_device_list(devices);
  must((pd = ibv_alloc_pd(context)), "ibv_alloc_pd");
  must((mr = ibv_reg_mr(pd, &memory, sizeof memory, IBV_ACCESS_LOCAL_WRITE)), "ibv_reg_mr");
  must((cq = ibv_create_cq(context, DEPTH + 1, NULL, NULL, 0)), "ibv_create_cq");
  struct ibv_qp_init_attr init = {
      .send_cq = cq,
      .recv_cq = cq,
      .cap = {.max_send_wr = DEPTH, .max_recv_wr = 1, .max_send_sge = 1, .max_recv_sge = 1},
      .qp_type = IBV_QPT_RC};
  must((qp = ibv_create_qp(pd, &init)), "ibv_create_qp");
}

static void swap_contacts(int peer, uint32_t first_psn) {
  struct ibv_port_attr port;
  must_be_zero(ibv_query_port(context, PORT, &port), "ibv_query_port");
  local = (struct contact){(uintptr_t)memory.blocks, mr->rkey, qp->qp_num, first_psn, port.lid};
  exchange(peer, &local, &remote, sizeof local);
}

static void move_qp(struct ibv_qp_attr* attr, enum ibv_qp_state state, int mask) {
  attr->qp_state = state;
  must_be_zero(ibv_modify_qp(qp, attr, IBV_QP_STATE | mask), "ibv_modify_qp");
}

static void connect_qp(void) {
  struct ibv_qp_attr attr = {
      .port_num = PORT,
      .qp_access_flags = IBV_ACCESS_REMOTE_WRITE,
      .ah_attr = {.dlid = remote.lid, .port_num = PORT},
      .path_mtu = IBV_MTU_1024,
      .dest_qp_num = remote.qp_num,
      .sq_psn = local.psn,
      .rq_psn = local.psn,
      .min_rnr_timer = 12,
      .timeout = 14,
      .retry_cnt = 7,
      .rnr_retry = 7,
  };
  const int to_init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  const int path = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN;
  const int responder = IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC;
  const int requester = IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC;
  const int patience = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY;
  move_qp(&attr, IBV_QPS_INIT, to_init);
  move_qp(&attr, IBV_QPS_RTR, path | responder);
  move_qp(&attr, IBV_QPS_RTS, requester | patience);
}

static void wait_for_completion(void) {
  struct ibv_wc wc;
  int count = 0;
  while ((count = ibv_poll_cq(cq, 1, &wc)) == 0) continue;
  must(count > 0, "ibv_poll_cq");
  if (wc.status == IBV_WC_SUCCESS) return;
  fprintf(stderr, "work request %d failed with status %d\n", (int)wc.wr_id, wc.status);
  exit(EXIT_FAILURE);
}

static uint32_t checksum(void) {
  uint32_t sum = 0;
  for (int block = 0; block < BLOCKS; ++block) {
    for (int i = 0; i < BLOCK_SIZE; ++i) sum = 31 * sum + memory.blocks[block][i];
  }
  return sum;
}

static void post(struct ibv_send_wr request, void* data, uint32_t length) {
  struct ibv_send_wr* refused = NULL;
  request.sg_list = &(struct ibv_sge){(uintptr_t)data, length, mr->lkey};
  request.num_sge = 1;
  must_be_zero(ibv_post_send(qp, &request, &refused), "ibv_post_send");
}

static void write_block(int block) {
  // Completions cost time, so ask for only a few. The first shows that the connection works.
  const bool signalled = block % 32 == 0;
  struct ibv_send_wr request = {
      .wr_id = block,
      .opcode = IBV_WR_RDMA_WRITE,
      .send_flags = signalled ? IBV_SEND_SIGNALED : 0,
      .wr.rdma = {.remote_addr = remote.blocks + block * BLOCK_SIZE, .rkey = remote.rkey}};
  post(request, memory.blocks[block], BLOCK_SIZE);
  if (signalled) wait_for_completion();
}

static bool run_client(int peer) {
  for (int block = 0; block < BLOCKS; ++block) memset(memory.blocks[block], block + 1, BLOCK_SIZE);
  memory.receipt = (struct receipt){BLOCKS, checksum()};
  barrier(peer);

  for (int block = 0; block < BLOCKS; ++block) write_block(block);
  const struct ibv_send_wr send = {
      .wr_id = BLOCKS, .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED};
  post(send, &memory.receipt, sizeof memory.receipt);
  memory.receipt = (struct receipt){0};  // Ready for the next upload.
  wait_for_completion();
  printf("uploaded %d blocks\n", BLOCKS);
  barrier(peer);
  return true;
}

static bool run_server(int peer) {
  struct ibv_sge room = {(uintptr_t)&memory.receipt, sizeof memory.receipt, mr->lkey};
  struct ibv_recv_wr* refused = NULL;
  must_be_zero(ibv_post_recv(qp, &(struct ibv_recv_wr){.sg_list = &room, .num_sge = 1}, &refused),
               "ibv_post_recv");
  barrier(peer);

  barrier(peer);  // The client has finished.
  wait_for_completion();
  const bool is_right = memory.receipt.checksum == checksum();
  printf("receipt for %u blocks, checksum %s\n", memory.receipt.blocks, is_right ? "ok" : "WRONG");
  return is_right;
}

int main(int argc, char** argv) {
  const struct options options = parse_options(argc, argv);
  create_objects();
  const int peer = meet_peer(options);
  swap_contacts(peer, options.server ? 0x2000 : 0x1000);
  connect_qp();
  const bool worked = options.server ? run_client(peer) : run_server(peer);

  ibv_destroy_qp(qp);
  ibv_destroy_cq(cq);
  ibv_dereg_mr(mr);
  ibv_dealloc_pd(pd);
  ibv_close_device(context);
  return worked ? EXIT_SUCCESS : EXIT_FAILURE;
}
