// No receive is posted, and an rnr_retry of 7 means for ever. The program hangs.
#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  post(&a, IBV_WR_SEND);
  show_completion(&a);
}
