// The send buffer is filled again before the completion has been polled.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  strcpy(a.buffer, "first");
  post(&a, IBV_WR_RDMA_WRITE);
  strcpy(a.buffer, "second");
  show_completion(&a);
  close_pair(&a, &b);
}
