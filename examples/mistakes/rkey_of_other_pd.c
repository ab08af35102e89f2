// The region is registered in another PD than the QP.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  struct ibv_pd* other = ibv_alloc_pd(b.context);
  a.wr.wr.rdma.rkey = ibv_reg_mr(other, b.buffer, BUFFER_SIZE, ALL_RIGHTS)->rkey;
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
