// The peer has connected its QP to the wrong one of ours.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  b.attr.dest_qp_num += 1;
  connect_pair(&a, &b);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
}
