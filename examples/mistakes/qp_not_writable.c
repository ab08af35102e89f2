// The region has the rights, but the QP's qp_access_flags do not.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  b.attr.qp_access_flags = 0;
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
