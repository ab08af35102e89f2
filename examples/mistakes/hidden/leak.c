// A region is never deregistered, and so its PD cannot be freed either.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  ibv_reg_mr(a.pd, a.buffer, BUFFER_SIZE, 0);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
  close_pair(&a, &b);
}
