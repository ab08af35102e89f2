// The region is registered without IBV_ACCESS_REMOTE_WRITE.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  a.wr.wr.rdma.rkey = ibv_reg_mr(b.pd, b.buffer, BUFFER_SIZE, IBV_ACCESS_LOCAL_WRITE)->rkey;
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
