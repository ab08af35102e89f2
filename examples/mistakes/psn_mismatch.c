// One end's sq_psn is not the other's rq_psn.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  a.attr.sq_psn = 0x500;
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
