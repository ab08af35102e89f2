// As much of a libibverbs as a provider registers with. As it stands it has the layout of release
// 57. The tests define the macros below to make releases that ibemu has never seen.
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#ifndef NEW_CONTEXT_WORDS
#define NEW_CONTEXT_WORDS 0
#endif
#ifndef NEW_SLOT
#define NEW_SLOT 76  // Those from this index on move up by one.
#endif
#ifndef QP_FLAG_OFFSET
#define QP_FLAG_OFFSET 360
#endif

struct mock_context {
  void* operations[39 + NEW_CONTEXT_WORDS];
  size_t size;
  struct ibv_context context;
};

static const char* driver_name = "none";

void REGISTER_DRIVER(const char* const* driver) { driver_name = *driver; }

void* _verbs_init_and_alloc_context(struct ibv_device* device, int fd, size_t size) {
  struct mock_context* mock = calloc(1, size);
  mock->size = sizeof *mock;
  mock->context.device = device;
  mock->context.cmd_fd = fd;
  return mock;
}

void verbs_uninit_context(struct mock_context* mock) { close(mock->context.cmd_fd); }

static void take(void* operation, void* const* table, int index) {
  memcpy(operation, &table[index < NEW_SLOT ? index : index + 1], sizeof *table);
}

void verbs_set_ops(struct mock_context* mock, void* const* table) {
  take(&mock->context.ops.alloc_mw, table, 2);
  take(&mock->context.ops.poll_cq, table, 53);
  take(&mock->context.ops._compat_resize_cq, table, 71);
}

#if QP_FLAG_OFFSET
struct ibv_qp_ex* ibv_qp_to_qp_ex(struct ibv_qp* qp) {
  return ((const char*)qp)[QP_FLAG_OFFSET] & 2 ? (struct ibv_qp_ex*)qp : NULL;
}
#endif

struct ibv_context* ibv_open_device(struct ibv_device* device) {
  (void)device;
  return NULL;
}

/// Looks for the device twice, as two calls of ibv_get_device_list() would.
int ibv_show_drivers(void) {
  struct stat node;
  for (int round = 0; round < 2; ++round) {
    if (stat("/dev/infiniband/uverbs0", &node) != 0) return EXIT_FAILURE;
  }
  printf("driver: %s\n", driver_name);
  return EXIT_SUCCESS;
}
