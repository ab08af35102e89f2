// dest_qp_num is left at zero.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  a.attr.dest_qp_num = 0;
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
