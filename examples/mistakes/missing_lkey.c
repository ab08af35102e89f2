// The SGE's lkey is left at zero.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  a.sge.lkey = 0;
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
