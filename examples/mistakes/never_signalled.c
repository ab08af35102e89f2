// No send is signalled, so no slot of the send queue is ever freed.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  a.wr.send_flags = 0;
  int error = 0;
  while (error == 0) error = post(&a, IBV_WR_RDMA_WRITE);
  show_errno(error);
}
