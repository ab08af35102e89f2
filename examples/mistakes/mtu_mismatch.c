// The ends have different path MTUs, which works until a message is long enough.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  a.attr.path_mtu = IBV_MTU_2048;
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
  a.sge.length = BUFFER_SIZE;
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
