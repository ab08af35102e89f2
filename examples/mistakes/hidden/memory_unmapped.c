// Memory is unmapped while it is registered. The adapter writes to pages that nobody sees.
#include <sys/mman.h>

#include "pair.h"

int main(void) {
  struct end a, b;
  open_pair(&a, &b);
  connect_pair(&a, &b);
  void* page = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct ibv_mr* mr = ibv_reg_mr(b.pd, page, BUFFER_SIZE, ALL_RIGHTS);
  a.wr.wr.rdma.remote_addr = (uintptr_t)page;
  a.wr.wr.rdma.rkey = mr->rkey;
  munmap(page, BUFFER_SIZE);
  post(&a, IBV_WR_RDMA_WRITE);
  show_completion(&a);
  ibv_dereg_mr(mr);
  close_pair(&a, &b);
}
