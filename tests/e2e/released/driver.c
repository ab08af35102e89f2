// Makes one verbs call for each line that it reads from the named pipe in argv[1], and answers each
// with a line that holds a number. A test can thus hold a fabric still in any state, and look.
#include <arpa/inet.h>
#include <errno.h>
#include <infiniband/verbs.h>
#include <rdma/rdma_cma.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFER_SIZE = 4096, QUEUE_DEPTH = 16, MAX_QPS = 16, QKEY = 0x1234 };
enum { RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE };

static _Alignas(1 << 16) char buffer[BUFFER_SIZE];  // At the start of a page, of any size.
static struct ibv_context* context;
static struct ibv_pd* pd;
static struct ibv_mr* mr;
static struct ibv_cq* cq;
static struct ibv_qp* qps[MAX_QPS];

static void must(int worked, const char* what) {
  if (worked) return;
  perror(what);
  exit(EXIT_FAILURE);
}

// The region's addresses begin at 0, so that no message depends on where the buffer is.
static void open_adapter(void) {
  struct ibv_device** devices = ibv_get_device_list(NULL);
  must(devices && devices[0], "ibv_get_device_list");
  must(!!(context = ibv_open_device(devices[0])), "ibv_open_device");
  ibv_free_device_list(devices);
  must(!!(pd = ibv_alloc_pd(context)), "ibv_alloc_pd");
  must(!!(mr = ibv_reg_mr_iova(pd, buffer, BUFFER_SIZE, 0, RIGHTS)), "ibv_reg_mr_iova");
  must(!!(cq = ibv_create_cq(context, 2 * QUEUE_DEPTH * MAX_QPS, NULL, NULL, 0)), "ibv_create_cq");
}

static long own_lid(void) {
  struct ibv_port_attr port;
  must(ibv_query_port(context, 1, &port) == 0, "ibv_query_port");
  return port.lid;
}

static struct ibv_qp* find_qp(long number) {
  for (int i = 0; i < MAX_QPS && qps[i]; ++i) {
    if (qps[i]->qp_num == number) return qps[i];
  }
  abort();
}

static long create_qp(enum ibv_qp_type type) {
  static int count;
  struct ibv_qp_init_attr init = {
      .send_cq = cq, .recv_cq = cq, .cap = {QUEUE_DEPTH, QUEUE_DEPTH, 1, 1, 0}, .qp_type = type};
  must(count < MAX_QPS && (qps[count] = ibv_create_qp(pd, &init)), "ibv_create_qp");
  return qps[count++]->qp_num;
}

static long modify(struct ibv_qp* qp, struct ibv_qp_attr attr, enum ibv_qp_state state, int mask) {
  attr.qp_state = state;
  return ibv_modify_qp(qp, &attr, IBV_QP_STATE | mask);
}

// Nothing is retried, and a `timeout` of 0 waits for ever, so load changes no packet count.
static long connect_qp(struct ibv_qp* qp, long lid, long peer, long timeout) {
  const struct ibv_qp_attr attr = {.path_mtu = IBV_MTU_1024,
                                   .qkey = QKEY,
                                   .dest_qp_num = peer,
                                   .qp_access_flags = RIGHTS,
                                   .ah_attr = {.dlid = lid, .port_num = 1},
                                   .port_num = 1,
                                   .timeout = timeout};
  const int rc = qp->qp_type == IBV_QPT_RC;
  const int init = IBV_QP_PKEY_INDEX | IBV_QP_PORT | (rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  const int rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                  IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  const int rts = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
  return modify(qp, attr, IBV_QPS_INIT, init) || modify(qp, attr, IBV_QPS_RTR, rc ? rtr : 0) ||
         modify(qp, attr, IBV_QPS_RTS, IBV_QP_SQ_PSN | (rc ? rts : 0));
}

static long post_receive(struct ibv_qp* qp) {
  struct ibv_sge sge = {0, BUFFER_SIZE, mr->lkey};
  struct ibv_recv_wr wr = {.sg_list = &sge, .num_sge = 1}, *bad;
  return ibv_post_recv(qp, &wr, &bad);
}

static long post_send(struct ibv_qp* qp, long length, struct ibv_send_wr wr) {
  static int count;
  struct ibv_sge sge = {0, length, mr->lkey};
  struct ibv_send_wr* bad;
  wr.wr_id = ++count;
  wr.sg_list = &sge;
  wr.num_sge = 1;
  wr.send_flags = IBV_SEND_SIGNALED;
  return ibv_post_send(qp, &wr, &bad);
}

static long post_write(struct ibv_qp* qp, long length, long address, long rkey) {
  const struct ibv_send_wr wr = {.opcode = IBV_WR_RDMA_WRITE, .wr.rdma = {address, rkey}};
  return post_send(qp, length, wr);
}

static long post_datagram(struct ibv_qp* qp, long lid, long peer, long qkey) {
  struct ibv_ah* ah = ibv_create_ah(pd, &(struct ibv_ah_attr){.dlid = lid, .port_num = 1});
  must(!!ah, "ibv_create_ah");
  return post_send(qp, 64, (struct ibv_send_wr){.opcode = IBV_WR_SEND, .wr.ud = {ah, peer, qkey}});
}

static long next_status(void) {
  struct ibv_wc wc;
  while (ibv_poll_cq(cq, 1, &wc) == 0) usleep(1000);
  return wc.status;
}

static struct rdma_cm_id* create_id(enum rdma_port_space space) {
  struct rdma_cm_id* id;
  must(rdma_create_id(NULL, &id, NULL, space) == 0, "rdma_create_id");
  return id;
}

static long cm_listen(enum rdma_port_space space, long address, long port) {
  struct sockaddr_in own = {AF_INET, htons(port), {htonl(address)}, {0}};
  struct rdma_cm_id* id = create_id(space);
  return rdma_bind_addr(id, (struct sockaddr*)&own) || rdma_listen(id, 1);
}

// Returns the errno of the step that failed.
static long cm_connect(long address, long port) {
  struct sockaddr_in peer = {AF_INET, htons(port), {htonl(address)}, {0}};
  struct rdma_cm_id* id = create_id(RDMA_PS_TCP);
  const int failed = rdma_resolve_addr(id, NULL, (struct sockaddr*)&peer, 60000) ||
                     rdma_resolve_route(id, 60000) ||
                     rdma_connect(id, &(struct rdma_conn_param){.qp_num = qps[0]->qp_num});
  return failed ? errno : 0;
}

static long obey(const char* line) {
  char word[16] = "";
  long a = 0, b = 0, c = 0, d = 0;
  sscanf(line, "%15s %ld %ld %ld %ld", word, &a, &b, &c, &d);
  if (!strcmp(word, "lid")) return own_lid();
  if (!strcmp(word, "rkey")) return mr->rkey;
  if (!strcmp(word, "rc")) return create_qp(IBV_QPT_RC);
  if (!strcmp(word, "ud")) return create_qp(IBV_QPT_UD);
  if (!strcmp(word, "connect")) return connect_qp(find_qp(a), b, c, d);
  if (!strcmp(word, "move")) return modify(find_qp(a), (struct ibv_qp_attr){0}, b, 0);
  if (!strcmp(word, "receive")) return post_receive(find_qp(a));
  if (!strcmp(word, "send"))
    return post_send(find_qp(a), b, (struct ibv_send_wr){.opcode = IBV_WR_SEND});
  if (!strcmp(word, "write")) return post_write(find_qp(a), b, c, d);
  if (!strcmp(word, "datagram")) return post_datagram(find_qp(a), b, c, d);
  if (!strcmp(word, "poll")) return next_status();
  if (!strcmp(word, "listen_tcp")) return cm_listen(RDMA_PS_TCP, a, b);
  if (!strcmp(word, "listen_udp")) return cm_listen(RDMA_PS_UDP, a, b);
  if (!strcmp(word, "cm_connect")) return cm_connect(a, b);
  if (!strcmp(word, "close")) return ibv_close_device(context);
  abort();
}

int main(int argc, char** argv) {
  FILE* orders = argc == 2 ? fopen(argv[1], "r") : NULL;
  must(!!orders, "fopen");
  open_adapter();
  char line[128];
  while (fgets(line, sizeof line, orders) && strcmp(line, "exit\n") != 0) {
    printf("%ld\n", obey(line));
    fflush(stdout);
  }
  _exit(EXIT_SUCCESS);
}
