// Gives up memory that is still registered, in the way that the first argument names, and then has
// a peer read and write it. Prints whether the kernel has "dropped" the pages or "kept" them, and
// fails unless the adapter goes on using the pages that it was given.
// The second argument, "ucx-first" or "ucx-last", installs UCX's memory hooks before or after the
// registration. They must then see every drop.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "pair.h"

enum { KIB = 1024, SIZE = 1024 * KIB, PROBED = 3 * SIZE / 4 };

static struct end a, b;
static const char* way;
static const char* hooks = "";
static struct ibv_mr* mr;
static uintptr_t probed;  // An address well inside the region.
static int ucx_saw_it;

static int is(const char* name) { return strcmp(way, name) == 0; }

static void check(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "wrong: %s\n", what);
  exit(2);
}

static void on_unmapped(int type, const uintptr_t* address_and_size, void* context) {
  (void)type, (void)context;
  if (probed - address_and_size[0] < address_and_size[1]) ucx_saw_it = 1;
}

static void install_ucx_hooks(void) {
  enum { UCM_EVENT_VM_UNMAPPED = 1 << 17 };
  int (*set_handler)(int, int, void*, void*) =
      dlsym(dlopen("libucs.so.0", RTLD_NOW), "ucm_set_event_handler");
  check(set_handler && (signed char)set_handler(UCM_EVENT_VM_UNMAPPED, 0, on_unmapped, NULL) == 0,
        "UCX installs its hooks");
}

static char* registered(char* memory) {
  memset(memory, 'o', SIZE);
  must(!!(mr = ibv_reg_mr(b.pd, memory, SIZE, ALL_RIGHTS)), "ibv_reg_mr");
  probed = (uintptr_t)memory + PROBED;
  if (strcmp(hooks, "ucx-last") == 0) install_ucx_hooks();
  return memory;
}

/// Leaves room below the block, so that later allocations do not keep the heap from being trimmed.
static char* allocate(void) {
  void* volatile room = malloc(SIZE / 2);
  char* block = malloc(SIZE);
  free(room);
  return block;
}

static void* free_in_thread(void* unused) {
  free(registered(allocate()));
  return unused;
}

static void* register_own_stack(void* unused) {
  char on_stack[2 * SIZE];
  registered(on_stack);
  return unused;
}

static void run_thread(void* (*body)(void*)) {
  pthread_t thread;
  must(pthread_create(&thread, NULL, body, NULL) == 0 && pthread_join(thread, NULL) == 0, "thread");
}

static char* map_pages(void) {
  return mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

/// Gets past the shim's syscall(), as a program with its own system call instructions does.
static void unmap_unseen(char* pages) {
  long (*libc_syscall)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
  libc_syscall(SYS_munmap, pages, SIZE);
}

static void give_up_registered_memory(void) {
  const int is_in_heap = is("trim") || is("arena") || is("malloc_trim") || is("no_trim");
  mallopt(M_MMAP_THRESHOLD, is_in_heap ? 8 * SIZE : 128 * KIB);
  mallopt(M_TRIM_THRESHOLD, is("malloc_trim") || is("no_trim") ? -1 : 128 * KIB);
  if (is("munmap")) {
    munmap(registered(map_pages()), SIZE);
  } else if (is("unseen")) {
    unmap_unseen(registered(map_pages()));
  } else if (is("realloc")) {
    free(realloc(registered(allocate()), SIZE / 4));
  } else if (is("arena")) {
    run_thread(free_in_thread);
  } else if (is("stack")) {
    run_thread(register_own_stack);
  } else {
    free(registered(allocate()));
    if (is("malloc_trim")) malloc_trim(0);
  }
}

/// Reads through the kernel, since the address may be unmapped or poisoned. Gives 0 if it fails.
static char program_sees(void) {
  char byte = 0;
  const int memory = open("/proc/self/mem", O_RDONLY);
  const ssize_t size = pread(memory, &byte, 1, (off_t)probed);
  close(memory);
  return size == 1 ? byte : 0;
}

static enum ibv_wc_status peer_does(enum ibv_wr_opcode opcode, char fill) {
  memset(a.buffer, fill, a.sge.length);
  a.wr.wr.rdma.remote_addr = probed;
  a.wr.wr.rdma.rkey = mr->rkey;
  must(post(&a, opcode) == 0, "ibv_post_send");
  return next_status(&a);
}

static void use_the_stale_region(int was_dropped) {
  check(peer_does(IBV_WR_RDMA_READ, 0) == 0 && a.buffer[0] == 'o', "a READ gets the old bytes");
  char* fresh = memset(malloc(SIZE), 'n', SIZE);
  check(peer_does(IBV_WR_RDMA_WRITE, 'w') == 0, "a WRITE succeeds");
  check((program_sees() == 'w') == !was_dropped, "the program sees a WRITE only in kept pages");
  check(peer_does(IBV_WR_RDMA_READ, 0) == 0 && a.buffer[0] == 'w', "a READ gets what was written");
  free(fresh);
}

int main(int count, char** words) {
  way = words[1];
  if (count > 2) hooks = words[2];
  if (strcmp(hooks, "ucx-first") == 0) install_ucx_hooks();
  open_pair(&a, &b);
  connect_pair(&a, &b);
  must(post(&a, IBV_WR_RDMA_WRITE) == 0 && next_status(&a) == 0, "a first WRITE");

  give_up_registered_memory();
  const int was_dropped = program_sees() != 'o';
  if (*hooks) check(ucx_saw_it == was_dropped, "UCX hears of the pages if they are dropped");
  if (is("unseen")) {
    printf("status %d\n", peer_does(IBV_WR_RDMA_WRITE, 'w'));
  } else {
    if (!getenv("LEAVE_UNUSED")) use_the_stale_region(was_dropped);
    printf("%s\n", was_dropped ? "dropped" : "kept");
  }
  ibv_dereg_mr(mr);
  close_pair(&a, &b);
}
