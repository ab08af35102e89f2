// The message is longer than the receive buffer.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  post_receive(&b, 32);
  post(&a, IBV_WR_SEND);
  show_completion(&a);
  show_completion(&b);
}
