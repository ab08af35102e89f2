// Takes the steps that its arguments name, as a server does while it starts. It stops at the first
// one that fails.
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <infiniband/umad.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { kUser = 4321 };

static struct ibv_context* context;

static bool open_device(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  context = devices && devices[0] ? ibv_open_device(devices[0]) : NULL;
  if (devices) ibv_free_device_list(devices);
  return context != NULL;
}

static bool use_context(void) {
  union ibv_gid gid;
  __be16 pkey;
  struct ibv_cq* cq = ibv_create_cq(context, 1, NULL, NULL, 0);
  struct ibv_pd* pd = ibv_alloc_pd(context);
  struct ibv_qp_init_attr qp = {
      .send_cq = cq, .recv_cq = cq, .cap = {1, 1, 1, 1, 0}, .qp_type = IBV_QPT_RC};
  return cq && pd && ibv_create_qp(pd, &qp) && ibv_query_gid(context, 1, 0, &gid) == 0 &&
         ibv_query_pkey(context, 1, 0, &pkey) == 0;
}

static bool register_byte(void) {
  static char byte;
  struct ibv_pd* pd = ibv_alloc_pd(context);
  return pd && ibv_reg_mr(pd, &byte, 1, 0);
}

/// The first call listens on a port of loopback. Each call then finds the way to that listener.
static bool use_rdma_cm(void) {
  static struct rdma_event_channel* channel;
  static struct rdma_cm_id* listener;
  struct sockaddr_in loopback = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr* address = (struct sockaddr*)&loopback;
  if (!channel && (!(channel = rdma_create_event_channel()) ||
                   rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) ||
                   rdma_bind_addr(listener, address) || rdma_listen(listener, 0)))
    return false;
  loopback.sin_port = rdma_get_src_port(listener);

  struct rdma_cm_id* id;
  struct rdma_cm_event* event;
  // The port is taken only in the listener's network namespace.
  return !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP) && rdma_bind_addr(id, address) &&
         !rdma_resolve_addr(id, NULL, address, 1000) && !rdma_get_cm_event(channel, &event) &&
         event->event == RDMA_CM_EVENT_ADDR_RESOLVED;
}

static bool print_node(void) {
  char* path = realpath("/sys/class/infiniband/ibemu0/ports/../node_desc", NULL);
  FILE* file = path ? fopen(path, "r") : NULL;
  char node[16];
  return file && fscanf(file, "%15s", node) == 1 && puts(node) >= 0 && fflush(stdout) == 0;
}

static bool overwrite_environment(void) {
  for (char** entry = environ; *entry; ++entry) memset(*entry, 0, strlen(*entry));
  return true;
}

static bool close_descriptors(void) {
  for (int fd = 3; fd < 2048; ++fd) close(fd);
  closefrom(3);
  return close_range(3, ~0U, 0) == 0;
}

static void end_like(pid_t child) {
  int status = 1;
  waitpid(child, &status, 0);
  _exit(status != 0);
}

static bool go_on_in_child(void) {
  const pid_t child = fork();
  if (child > 0) end_like(child);
  return child == 0;
}

/// These steps run `program` with the argument "node", and with an empty environment.
static bool start(const char* way, char* program) {
  char* words[] = {program, "node", NULL};
  char* empty[] = {NULL};
  pid_t child;
  if (!strcmp(way, "execve")) execve(program, words, empty);
  if (!strcmp(way, "execvpe")) execvpe(program, words, empty);
  if (!strcmp(way, "execle")) execle(program, program, "node", NULL, empty);
  if (!strcmp(way, "fexecve")) fexecve(open(program, O_RDONLY), words, empty);
  if (!strcmp(way, "posix_spawn") && !posix_spawn(&child, program, NULL, NULL, words, empty))
    end_like(child);
  clearenv();
  if (!strcmp(way, "execv")) execv(program, words);
  if (!strcmp(way, "execlp")) execlp(program, program, "node", NULL);
  return false;
}

static bool take(char* step, char* program) {
  if (strchr(step, '=')) return putenv(step) == 0;
  if (!strcmp(step, "open")) return open_device();
  if (!strcmp(step, "use")) return use_context();
  if (!strcmp(step, "register")) return register_byte();
  if (!strcmp(step, "cm")) return use_rdma_cm();
  if (!strcmp(step, "umad")) return umad_open_port(NULL, 0) >= 0;
  if (!strcmp(step, "node")) return print_node();
  if (!strcmp(step, "clearenv")) return clearenv() == 0;
  if (!strcmp(step, "unsetenv")) return !unsetenv("IBEMU_FABRIC") && !unsetenv("IBEMU_NODE");
  if (!strcmp(step, "title")) return overwrite_environment();
  if (!strcmp(step, "chdir")) return chdir("/") == 0;
  if (!strcmp(step, "chroot")) return chroot("empty") == 0 && chdir("/") == 0;
  if (!strcmp(step, "setuid")) return setgid(kUser) == 0 && setuid(kUser) == 0;
  if (!strcmp(step, "seteuid")) return seteuid(kUser) == 0;
  if (!strcmp(step, "setreuid")) return setreuid(kUser, kUser) == 0;
  if (!strcmp(step, "setresuid")) return setresuid(kUser, kUser, kUser) == 0;
  if (!strcmp(step, "close")) return close_descriptors();
  if (!strcmp(step, "raw-close")) return syscall(SYS_close_range, 3, ~0U, 0) == 0;
  if (!strcmp(step, "fork")) return go_on_in_child();
  return start(step, program);
}

int main(int count, char** words) {
  for (int index = 1; index < count; ++index) {
    if (take(words[index], words[0])) continue;
    perror(words[index]);
    _exit(1);
  }
  _exit(0);
}
