// The peer's QP number has crossed the network in the wrong byte order.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  a.attr.dest_qp_num = __builtin_bswap32(a.attr.dest_qp_num);
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
