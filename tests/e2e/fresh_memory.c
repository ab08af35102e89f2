// Moves data in every way into memory that nothing has initialised, and branches on each byte. It
// is for memory checkers, and with an argument it also makes a mistake for them to find.
#include "pair.h"

enum { LENGTH = 3000 };

#ifdef OWN_ASAN_DEFAULTS
const char* __asan_default_options(void) { return "detect_leaks=1"; }
#endif

/// Makes it the end's buffer.
static void take_fresh_memory(struct end* end, struct end* peer) {
  must(ibv_dereg_mr(end->mr) == 0, "ibv_dereg_mr");
  free(end->buffer);
  must(!!(end->buffer = malloc(BUFFER_SIZE)), "malloc");
  must(!!(end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER_SIZE, ALL_RIGHTS)), "ibv_reg_mr");
  introduce(end, peer);
  introduce(peer, end);
  end->sge.length = peer->sge.length = LENGTH;
}

static void carry_out(struct end* end, enum ibv_wr_opcode opcode) {
  must(post(end, opcode) == 0 && next_status(end) == IBV_WC_SUCCESS, "a work request");
}

static void expect(const struct end* end, size_t length, const char* what) {
  for (size_t i = 0; i < length; ++i) must(end->buffer[i] == 'x', what);
  printf("%s arrived\n", what);
}

int main(int argc, char** argv) {
  struct end a;
  struct end b;
  open_pair(&a, &b);
  connect_pair(&a, &b);

  // Programs send padding and scratch buffers, and on hardware no checker sees it.
  take_fresh_memory(&a, &b);
  carry_out(&a, IBV_WR_RDMA_WRITE);
  a.sge.length = 5;
  carry_out(&a, IBV_WR_RDMA_WRITE);
  memset(a.buffer, 'x', BUFFER_SIZE);

  take_fresh_memory(&b, &a);
  must(post_receive(&b, LENGTH) == 0, "ibv_post_recv");
  carry_out(&a, IBV_WR_SEND);
  must(next_status(&b) == IBV_WC_SUCCESS, "the receive");
  expect(&b, LENGTH, "SEND");

  take_fresh_memory(&b, &a);
  carry_out(&a, IBV_WR_RDMA_WRITE);
  expect(&b, LENGTH, "WRITE");

  take_fresh_memory(&b, &a);
  carry_out(&b, IBV_WR_RDMA_READ);
  expect(&b, LENGTH, "READ");

  take_fresh_memory(&b, &a);
  b.sge.length = sizeof(uint64_t);
  b.wr.wr.atomic.rkey = a.mr->rkey;
  carry_out(&b, IBV_WR_ATOMIC_FETCH_AND_ADD);
  expect(&b, sizeof(uint64_t), "FETCH_AND_ADD");

  if (argc > 1) printf("%d\n", b.buffer[atoi(argv[1])] == 'x' ? 10 : 2);
  close_pair(&a, &b);
}
