// Both ends of a connection in one process, so that an example can get to its point. The ends are
// on the first two adapters, or on the same one if there is only one. It is C, and also C++.
#pragma once

#include <errno.h>
#include <infiniband/verbs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUFFER_SIZE = 4096, QUEUE_DEPTH = 8, CQ_SIZE = 2 * QUEUE_DEPTH, QKEY = 0x1234 };
enum {
  ALL_RIGHTS = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
               IBV_ACCESS_REMOTE_ATOMIC
};

struct end {
  struct ibv_context* context;
  struct ibv_pd* pd;
  struct ibv_cq* cq;
  struct ibv_qp* qp;
  struct ibv_mr* mr;
  struct ibv_ah* ah;
  char* buffer;
  uint16_t lid;

  // Ready for a correct connection. Change them before they are used.
  struct ibv_qp_attr attr;
  struct ibv_sge sge;
  struct ibv_send_wr wr;
};

static inline void must(int worked, const char* what) {
  if (worked) return;
  perror(what);
  exit(EXIT_FAILURE);
}

static inline void open_end(struct end* end, int adapter, enum ibv_qp_type type, int cq_size) {
  int count = 0;
  struct ibv_device** devices = ibv_get_device_list(&count);
  must(count > 0, "ibv_get_device_list");
  memset(end, 0, sizeof *end);
  must(!!(end->context = ibv_open_device(devices[adapter % count])), "ibv_open_device");
  ibv_free_device_list(devices);

  struct ibv_port_attr port;
  must(ibv_query_port(end->context, 1, &port) == 0, "ibv_query_port");
  end->lid = port.lid;
  must(!!(end->buffer = (char*)calloc(1, BUFFER_SIZE)), "calloc");
  must(!!(end->pd = ibv_alloc_pd(end->context)), "ibv_alloc_pd");
  must(!!(end->mr = ibv_reg_mr(end->pd, end->buffer, BUFFER_SIZE, ALL_RIGHTS)), "ibv_reg_mr");
  must(!!(end->cq = ibv_create_cq(end->context, cq_size, NULL, NULL, 0)), "ibv_create_cq");

  struct ibv_qp_init_attr init;
  memset(&init, 0, sizeof init);
  init.qp_type = type;
  init.send_cq = init.recv_cq = end->cq;
  init.cap.max_send_wr = init.cap.max_recv_wr = QUEUE_DEPTH;
  init.cap.max_send_sge = init.cap.max_recv_sge = 1;
  must(!!(end->qp = ibv_create_qp(end->pd, &init)), "ibv_create_qp");
}

/// Fills in what real programs tell each other over a socket.
static inline void introduce(struct end* end, const struct end* peer) {
  struct ibv_qp_attr* attr = &end->attr;
  attr->port_num = attr->ah_attr.port_num = 1;
  attr->ah_attr.dlid = peer->lid;
  attr->dest_qp_num = peer->qp->qp_num;
  attr->qp_access_flags = ALL_RIGHTS;
  attr->qkey = QKEY;
  attr->path_mtu = IBV_MTU_1024;
  attr->sq_psn = attr->rq_psn = 100;
  attr->max_rd_atomic = attr->max_dest_rd_atomic = 1;
  attr->timeout = 14;  // 67 ms for each of 1 + 7 tries.
  attr->retry_cnt = attr->rnr_retry = 7;
  attr->min_rnr_timer = 12;

  end->sge.addr = (uintptr_t)end->buffer;
  end->sge.length = 64;
  end->sge.lkey = end->mr->lkey;
  end->wr.sg_list = &end->sge;
  end->wr.num_sge = 1;
  end->wr.send_flags = IBV_SEND_SIGNALED;
  if (end->qp->qp_type == IBV_QPT_UD) {
    must(!!(end->ah = ibv_create_ah(end->pd, &attr->ah_attr)), "ibv_create_ah");
    end->wr.wr.ud.ah = end->ah;
    end->wr.wr.ud.remote_qpn = peer->qp->qp_num;
    end->wr.wr.ud.remote_qkey = QKEY;
  } else {
    end->wr.wr.rdma.remote_addr = (uintptr_t)peer->buffer;
    end->wr.wr.rdma.rkey = peer->mr->rkey;
  }
}

static inline void open_pair_with(struct end* a, struct end* b, enum ibv_qp_type type,
                                  int cq_size) {
  open_end(a, 0, type, cq_size);
  open_end(b, 1, type, cq_size);
  introduce(a, b);
  introduce(b, a);
}

static inline void open_pair(struct end* a, struct end* b) {
  open_pair_with(a, b, IBV_QPT_RC, CQ_SIZE);
}

/// What the step up to `state` requires.
static inline int mask_for(const struct end* end, enum ibv_qp_state state) {
  const int rc = end->qp->qp_type == IBV_QPT_RC;
  if (state == IBV_QPS_INIT)
    return IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
           (rc ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  if (!rc) return IBV_QP_STATE | (state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0);
  if (state == IBV_QPS_RTR) {
    return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  }
  return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
         IBV_QP_MAX_QP_RD_ATOMIC;
}

static inline void bring_up(struct end* end, enum ibv_qp_state goal) {
  while (end->qp->state < goal) {
    end->attr.qp_state = (enum ibv_qp_state)(end->qp->state + 1);
    must(ibv_modify_qp(end->qp, &end->attr, mask_for(end, end->attr.qp_state)) == 0,
         "ibv_modify_qp");
  }
}

static inline void connect_pair(struct end* a, struct end* b) {
  bring_up(a, IBV_QPS_RTS);
  bring_up(b, IBV_QPS_RTS);
}

/// These two return the verb's result.
static inline int post(struct end* end, enum ibv_wr_opcode opcode) {
  struct ibv_send_wr* bad = NULL;
  end->wr.opcode = opcode;
  ++end->wr.wr_id;
  return ibv_post_send(end->qp, &end->wr, &bad);
}

static inline int post_receive(struct end* end, uint32_t length) {
  struct ibv_sge sge = {(uintptr_t)end->buffer, length, end->mr->lkey};
  struct ibv_recv_wr wr = {0, NULL, &sge, 1};
  struct ibv_recv_wr* bad = NULL;
  return ibv_post_recv(end->qp, &wr, &bad);
}

static inline enum ibv_wc_status next_status(struct end* end) {
  struct ibv_wc wc;
  int count = 0;
  while (count == 0) count = ibv_poll_cq(end->cq, 1, &wc);
  must(count == 1, "ibv_poll_cq");
  return wc.status;
}

/// These print all that hardware tells a program.
static inline void show_completion(struct end* end) { printf("status %d\n", next_status(end)); }
static inline void show_errno(int error) { printf("%s\n", strerror(error)); }

static inline void show_event(struct end* end) {
  struct ibv_async_event event;
  must(ibv_get_async_event(end->context, &event) == 0, "ibv_get_async_event");
  printf("%s\n", ibv_event_type_str(event.event_type));
  ibv_ack_async_event(&event);
}

static inline void close_end(struct end* end) {
  ibv_destroy_qp(end->qp);
  ibv_destroy_cq(end->cq);
  if (end->ah) ibv_destroy_ah(end->ah);
  ibv_dereg_mr(end->mr);
  ibv_dealloc_pd(end->pd);
  ibv_close_device(end->context);
  free(end->buffer);
}

static inline void close_pair(struct end* a, struct end* b) {
  close_end(a);
  close_end(b);
}
