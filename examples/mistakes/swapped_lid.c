// The peer's LID has crossed the network in the wrong byte order.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  a.attr.ah_attr.dlid = __builtin_bswap16(b.lid);
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
