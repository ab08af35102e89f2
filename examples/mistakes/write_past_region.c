// An RDMA WRITE runs over the end of the region. The request behind it is flushed.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  a.wr.wr.rdma.remote_addr += BUFFER_SIZE - 56;
  post(&a, IBV_WR_RDMA_WRITE);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
  show_completion(&a);
  show_event(&b);
}
