// One end of a connection, built from the public verbs API alone. Set-up that fails throws.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace ibemu::test {

struct Destroy {
  void operator()(ibv_context* object) const { ibv_close_device(object); }
  void operator()(ibv_pd* object) const { ibv_dealloc_pd(object); }
  void operator()(ibv_td* object) const { ibv_dealloc_td(object); }
  void operator()(ibv_xrcd* object) const { ibv_close_xrcd(object); }
  void operator()(ibv_mr* object) const { ibv_dereg_mr(object); }
  void operator()(ibv_mw* object) const { ibv_dealloc_mw(object); }
  void operator()(ibv_dm* object) const { ibv_free_dm(object); }
  void operator()(ibv_ah* object) const { ibv_destroy_ah(object); }
  void operator()(ibv_comp_channel* object) const { ibv_destroy_comp_channel(object); }
  void operator()(ibv_cq* object) const { ibv_destroy_cq(object); }
  void operator()(ibv_srq* object) const { ibv_destroy_srq(object); }
  void operator()(ibv_qp* object) const { ibv_destroy_qp(object); }
};

template <typename T>
using Owned = std::unique_ptr<T, Destroy>;

/// Throws unless `error` is 0.
void must(int error);

template <typename T>
Owned<T> own(T* object) {
  must(object ? 0 : errno);
  return Owned<T>{object};
}

/// The errno of a creation, or 0 if it worked.
template <typename T>
int error_of(T* object) {
  const int error = object ? 0 : errno;
  const Owned<T> owned{object};
  return error;
}

/// Throws if the condition does not come true in a minute, which only a failing test waits for.
void await(const std::function<bool()>& condition);
bool is_readable(int fd);

inline constexpr int kAllAccess = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
                                  IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
inline constexpr std::uint32_t kQKey = 0x1234;
inline constexpr std::uint32_t kMtu = 1024;
inline constexpr std::uint32_t kGrhSize = 40;

struct Address {
  std::uint16_t lid = 0;
  std::uint32_t qpn = 0;
};

struct Remote {
  std::uint64_t address = 0;
  std::uint32_t rkey = 0;
};

using Tweak = std::function<void(ibv_qp_attr&)>;

Owned<ibv_context> open_device(const char* name);
/// Every attribute that any transition towards `peer` needs.
ibv_qp_attr attributes_towards(Address peer);
/// The attributes that the step up to `state` requires.
int required_mask(ibv_qp_type type, ibv_qp_state state);
/// Steps up from the QP's state.
void bring_up(ibv_qp* qp, ibv_qp_attr attributes, ibv_qp_state goal = IBV_QPS_RTS);
ibv_wc next_completion(ibv_cq* cq);

struct PeerOptions {
  ibv_qp_type type = IBV_QPT_RC;
  ibv_qp_cap capacity{16, 16, 4, 4, 64};
  int cqe = 63;
  bool srq = false;
};

class Peer {
 public:
  static constexpr std::uint32_t kMemory = 64 * 1024;

  explicit Peer(const char* device, const PeerOptions& options = {});

  std::uint16_t lid(std::uint8_t port = 1) const;
  ibv_gid gid() const;
  Address address() const { return {lid(), qp->qp_num}; }
  void connect(Address peer, const Tweak& tweak = {}, ibv_qp_state goal = IBV_QPS_RTS) const;
  Owned<ibv_qp> create_qp(const PeerOptions& options = {}) const;
  Owned<ibv_mr> register_memory(int access) { return register_memory(pd.get(), access); }
  Owned<ibv_mr> register_memory(ibv_pd* domain, int access);

  ibv_sge sge(std::size_t offset, std::uint32_t length) const;
  Remote remote(std::size_t offset = 0) const { return {sge(offset, 0).addr, mr->rkey}; }
  std::uint64_t& word(std::size_t offset) {
    return *reinterpret_cast<std::uint64_t*>(&memory.at(offset));
  }

  /// A signalled request, whose wr_id counts up from 1. An atomic adds 1, or swaps 0 for 1.
  ibv_send_wr request(ibv_wr_opcode opcode, ibv_sge* list, Remote target = {});
  /// These return the verb's result.
  int post(ibv_send_wr wr) const;
  int post(ibv_wr_opcode opcode, ibv_sge local, Remote target = {}, unsigned flags = 0);
  int post_datagram(ibv_ah* ah, std::uint32_t qpn, ibv_sge local, std::uint32_t qkey = kQKey);
  int post_receive(ibv_sge buffer);
  int move_to(ibv_qp_state state) const;

  /// These wait.
  ibv_wc completion() const { return next_completion(cq.get()); }
  ibv_wc_status status() const { return completion().status; }
  /// Acknowledges it too.
  ibv_async_event event() const;

  ibv_qp_attr query() const;
  ibv_qp_state state() const { return query().qp_state; }
  /// Whether there is neither a completion nor an asynchronous event.
  bool is_quiet() const;

  std::vector<std::uint8_t> memory;
  Owned<ibv_context> context;
  Owned<ibv_pd> pd;
  Owned<ibv_mr> mr;
  Owned<ibv_comp_channel> channel;
  Owned<ibv_cq> cq;
  Owned<ibv_srq> srq;
  Owned<ibv_qp> qp;

 private:
  std::uint64_t last_wr_id_ = 0;
};

/// Two peers on different adapters.
struct Pair {
  explicit Pair(const PeerOptions& options = {}) : a("ibemu0", options), b("ibemu1", options) {}

  void connect(const Tweak& tweak = {}) const {
    a.connect(b.address(), tweak);
    b.connect(a.address(), tweak);
  }
  /// Sends a message from `a` to `b`. Returns whether it arrived intact.
  bool works();

  Peer a;
  Peer b;
};

}  // namespace ibemu::test
