// The peer deregisters a region that is still in use.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  struct ibv_mr* lent = ibv_reg_mr(b.pd, b.buffer, BUFFER_SIZE, ALL_RIGHTS);
  a.wr.wr.rdma.rkey = lent->rkey;
  ibv_dereg_mr(lent);
  post(&a, IBV_WR_RDMA_READ);
  show_completion(&a);
}
