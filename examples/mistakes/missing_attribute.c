// The mask of the step to RTR lacks an attribute.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  bring_up(&a, IBV_QPS_INIT);
  a.attr.qp_state = IBV_QPS_RTR;
  show_errno(ibv_modify_qp(a.qp, &a.attr, mask_for(&a, IBV_QPS_RTR) & ~IBV_QP_MIN_RNR_TIMER));
}
