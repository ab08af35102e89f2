// Verbs processes, one on each node, that find each other through a file.
#pragma once

#include <span>
#include <vector>

#include "os/shared_memory.h"
#include "tests/verbs/peer.h"

namespace ibemu::bench {

using test::Owned;

class Team {
 public:
  static constexpr unsigned kMaxSize = 256;

  /// All members name the same file, which must be new. One whose team has fallen apart would wait
  /// or spin for ever, so joining also sets an alarm that ends the process.
  Team(const char* file, unsigned rank, unsigned size);

  unsigned rank() const { return rank_; }
  unsigned size() const { return size_; }

  /// Sleeps until all members have called it.
  void barrier();

  /// Connects an RC QP to each partner, which must name this member in turn. The result is indexed
  /// by rank. All members call it, once.
  std::vector<Owned<ibv_qp>> connect(const test::Peer& adapter, std::span<const unsigned> partners,
                                     const test::PeerOptions& options);

 private:
  struct Board;

  static os::Mapping map_board(const char* file);
  Board& board() const { return memory_.as<Board>(); }

  unsigned rank_;
  unsigned size_;
  std::uint32_t barriers_ = 0;
  os::Mapping memory_;
};

void post_receive(ibv_qp* qp, ibv_sge buffer, std::uint64_t id);
void post_send(ibv_qp* qp, ibv_sge buffer, unsigned flags = 0);
/// Spins, as a program written for hardware does. Throws if the completion is an error.
ibv_wc spin_for_completion(ibv_cq* cq);

}  // namespace ibemu::bench
