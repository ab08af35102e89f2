// A datagram has the wrong Q_Key. Its sender sees success, and its receiver only the next one.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair_with(&a, &b, IBV_QPT_UD, CQ_SIZE);
  connect_pair(&a, &b);
  post_receive(&b, BUFFER_SIZE);
  a.wr.wr.ud.remote_qkey = 0x1111;
  post(&a, IBV_WR_SEND);
  show_completion(&a);
  a.wr.wr.ud.remote_qkey = QKEY;
  post(&a, IBV_WR_SEND);
  show_completion(&b);
}
