// The CQ is destroyed before its QP.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  show_errno(ibv_destroy_cq(a.cq));
}
