#include "tests/verbs/peer.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <string_view>
#include <system_error>
#include <thread>

namespace ibemu::test {

void must(int error) {
  if (error != 0) throw std::system_error(error, std::generic_category(), "set-up");
}

void await(const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + std::chrono::minutes{1};
  while (!condition()) {
    must(std::chrono::steady_clock::now() < limit ? 0 : ETIMEDOUT);
    std::this_thread::yield();
  }
}

bool is_readable(int fd) {
  pollfd watched{.fd = fd, .events = POLLIN};
  return poll(&watched, 1, 0) == 1;
}

Owned<ibv_context> open_device(const char* name) {
  int count = 0;
  const std::unique_ptr<ibv_device*, decltype(&ibv_free_device_list)> list{
      ibv_get_device_list(&count), ibv_free_device_list};
  for (int i = 0; i < count; ++i) {
    if (std::string_view{list.get()[i]->name} == name) return own(ibv_open_device(list.get()[i]));
  }
  throw std::system_error(ENODEV, std::generic_category(), name);
}

ibv_qp_attr attributes_towards(Address peer) {
  return {.path_mtu = IBV_MTU_1024,
          .qkey = kQKey,
          .rq_psn = 100,
          .sq_psn = 100,
          .dest_qp_num = peer.qpn,
          .qp_access_flags = kAllAccess,
          .ah_attr = {.dlid = peer.lid, .port_num = 1},
          .max_rd_atomic = 16,
          .max_dest_rd_atomic = 16,
          .min_rnr_timer = 1,
          .port_num = 1,
          .timeout = 19,  // About 2 s, so that a busy machine causes no retry.
          .retry_cnt = 7,
          .rnr_retry = 7};
}

int required_mask(ibv_qp_type type, ibv_qp_state state) {
  const bool reliable = type != IBV_QPT_UD && type != IBV_QPT_UC;
  int mask = IBV_QP_STATE;
  if (state == IBV_QPS_INIT) {
    mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT;
    mask |= type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS;
  } else if (state == IBV_QPS_RTR && type != IBV_QPT_UD) {
    mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
    if (reliable) mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  } else if (state == IBV_QPS_RTS) {
    mask |= IBV_QP_SQ_PSN;
    if (reliable) {
      mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;
    }
  }
  return mask;
}

void bring_up(ibv_qp* qp, ibv_qp_attr attributes, ibv_qp_state goal) {
  for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
    if (state <= qp->state || state > goal) continue;
    attributes.qp_state = state;
    must(ibv_modify_qp(qp, &attributes, required_mask(qp->qp_type, state)));
  }
}

ibv_wc next_completion(ibv_cq* cq) {
  ibv_wc wc{};
  await([&] { return ibv_poll_cq(cq, 1, &wc) == 1; });
  return wc;
}

Peer::Peer(const char* device, const PeerOptions& options)
    : memory(kMemory),
      context(open_device(device)),
      pd(own(ibv_alloc_pd(context.get()))),
      mr(register_memory(kAllAccess | IBV_ACCESS_MW_BIND)),
      channel(own(ibv_create_comp_channel(context.get()))),
      cq(own(ibv_create_cq(context.get(), options.cqe, this, channel.get(), 0))) {
  std::minstd_rand bytes{std::random_device{}()};
  std::ranges::generate(memory, std::ref(bytes));
  if (options.srq) {
    ibv_srq_init_attr size{.attr = {.max_wr = 15, .max_sge = 1}};
    srq = own(ibv_create_srq(pd.get(), &size));
  }
  qp = create_qp(options);
}

std::uint16_t Peer::lid(std::uint8_t port) const {
  ibv_port_attr attributes{};
  must(ibv_query_port(context.get(), port, &attributes));
  return attributes.lid;
}

ibv_gid Peer::gid() const {
  ibv_gid gid{};
  must(ibv_query_gid(context.get(), 1, 0, &gid));
  return gid;
}

void Peer::connect(Address peer, const Tweak& tweak, ibv_qp_state goal) const {
  ibv_qp_attr attributes = attributes_towards(peer);
  if (tweak) tweak(attributes);
  bring_up(qp.get(), attributes, goal);
}

Owned<ibv_qp> Peer::create_qp(const PeerOptions& options) const {
  ibv_qp_init_attr attributes{.send_cq = cq.get(),
                              .recv_cq = cq.get(),
                              .srq = srq.get(),
                              .cap = options.capacity,
                              .qp_type = options.type};
  return own(ibv_create_qp(pd.get(), &attributes));
}

Owned<ibv_mr> Peer::register_memory(ibv_pd* domain, int access) {
  return own(ibv_reg_mr(domain, memory.data(), memory.size(), access));
}

ibv_sge Peer::sge(std::size_t offset, std::uint32_t length) const {
  return {reinterpret_cast<std::uintptr_t>(memory.data()) + offset, length, mr->lkey};
}

ibv_send_wr Peer::request(ibv_wr_opcode opcode, ibv_sge* list, Remote target) {
  ibv_send_wr wr{.wr_id = ++last_wr_id_,
                 .sg_list = list,
                 .num_sge = list ? 1 : 0,
                 .opcode = opcode,
                 .send_flags = IBV_SEND_SIGNALED};
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    wr.wr.atomic = {.remote_addr = target.address, .compare_add = 1, .rkey = target.rkey};
  } else if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP) {
    wr.wr.atomic = {.remote_addr = target.address, .swap = 1, .rkey = target.rkey};
  } else {
    wr.wr.rdma = {target.address, target.rkey};
  }
  return wr;
}

int Peer::post(ibv_send_wr wr) const {
  ibv_send_wr* bad = nullptr;
  return ibv_post_send(qp.get(), &wr, &bad);
}

int Peer::post(ibv_wr_opcode opcode, ibv_sge local, Remote target, unsigned flags) {
  ibv_send_wr wr = request(opcode, &local, target);
  wr.send_flags |= flags;
  return post(wr);
}

int Peer::post_datagram(ibv_ah* ah, std::uint32_t qpn, ibv_sge local, std::uint32_t qkey) {
  ibv_send_wr wr = request(IBV_WR_SEND, &local);
  wr.wr.ud = {ah, qpn, qkey};
  return post(wr);
}

int Peer::post_receive(ibv_sge buffer) {
  ibv_recv_wr wr{.wr_id = ++last_wr_id_, .sg_list = &buffer, .num_sge = 1};
  ibv_recv_wr* bad = nullptr;
  return srq ? ibv_post_srq_recv(srq.get(), &wr, &bad) : ibv_post_recv(qp.get(), &wr, &bad);
}

int Peer::move_to(ibv_qp_state state) const {
  ibv_qp_attr attributes{.qp_state = state};
  return ibv_modify_qp(qp.get(), &attributes, IBV_QP_STATE);
}

ibv_async_event Peer::event() const {
  await([&] { return is_readable(context->async_fd); });
  ibv_async_event event{};
  must(ibv_get_async_event(context.get(), &event));
  ibv_ack_async_event(&event);
  return event;
}

ibv_qp_attr Peer::query() const {
  ibv_qp_attr attributes{};
  ibv_qp_init_attr initial{};
  must(ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE, &initial));
  return attributes;
}

bool Peer::is_quiet() const {
  ibv_wc wc{};
  return ibv_poll_cq(cq.get(), 1, &wc) == 0 && !is_readable(context->async_fd);
}

bool Pair::works() {
  constexpr std::uint32_t kLength = 3 * kMtu;
  ++a.memory[0];
  must(b.post_receive(b.sge(0, kLength)));
  must(a.post(IBV_WR_SEND, a.sge(0, kLength)));
  return a.status() == IBV_WC_SUCCESS && b.status() == IBV_WC_SUCCESS &&
         std::equal(a.memory.begin(), a.memory.begin() + kLength, b.memory.begin());
}

}  // namespace ibemu::test
