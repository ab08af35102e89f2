// An atomic is aimed at an address that is no multiple of 8.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  a.sge.length = 8;
  a.wr.wr.atomic.remote_addr = (uintptr_t)b.buffer + 4;
  a.wr.wr.atomic.rkey = b.mr->rkey;
  post(&a, IBV_WR_ATOMIC_FETCH_AND_ADD);
  show_completion(&a);
}
