// A datagram is larger than the MTU.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair_with(&a, &b, IBV_QPT_UD, CQ_SIZE);
  connect_pair(&a, &b);
  char* large = calloc(2, BUFFER_SIZE);
  a.sge = (struct ibv_sge){(uintptr_t)large, 2 * BUFFER_SIZE,
                           ibv_reg_mr(a.pd, large, 2 * BUFFER_SIZE, 0)->lkey};
  post(&a, IBV_WR_SEND);
  show_completion(&a);
}
