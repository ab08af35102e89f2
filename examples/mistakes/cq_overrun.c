// More completions come than the CQ can hold.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair_with(&a, &b, IBV_QPT_RC, 1);
  connect_pair(&a, &b);
  for (int i = 0; i < QUEUE_DEPTH; ++i) post(&a, IBV_WR_RDMA_WRITE);
  show_event(&a);
}
