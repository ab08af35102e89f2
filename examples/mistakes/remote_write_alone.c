// IBV_ACCESS_REMOTE_WRITE is asked for without IBV_ACCESS_LOCAL_WRITE.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  show_errno(ibv_reg_mr(a.pd, a.buffer, BUFFER_SIZE, IBV_ACCESS_REMOTE_WRITE) ? 0 : errno);
}
