// A SEND comes before any receive is posted, with no RNR retries.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  a.attr.rnr_retry = 0;
  connect_pair(&a, &b);
  post(&a, IBV_WR_SEND);
  show_completion(&a);
}
