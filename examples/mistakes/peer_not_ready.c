// The sender does not wait for its peer to reach RTR.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  bring_up(&a, IBV_QPS_RTS);
  bring_up(&b, IBV_QPS_INIT);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
