// The CQ is enough for this run, but not for full queues.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair_with(&a, &b, IBV_QPT_RC, 1);
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
  close_pair(&a, &b);
}
