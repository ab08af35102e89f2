// The receive is posted after the SEND has come, and RNR retries hide that.
#include <unistd.h>

#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  post(&a, IBV_WR_SEND);
  usleep(500 * 1000);
  post_receive(&b, BUFFER_SIZE);
  show_completion(&a);
  show_completion(&b);
  close_pair(&a, &b);
}
