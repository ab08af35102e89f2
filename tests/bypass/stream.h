// Numbered messages of many sizes between two processes, each checked on arrival.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <nlohmann/json.hpp>

#include "tests/control/raw_client.h"
#include "tests/verbs/peer.h"

namespace ibemu::test {

/// A sender and a receiver, each in a process of its own. UC shows any packet that is lost or
/// overtaken, since nothing sends it again.
class Stream {
 public:
  enum Side : std::uint8_t { kSender, kReceiver };

  /// What the two ends and the test share.
  struct Board {
    std::uint8_t ack_timeout;
    std::array<std::atomic<Address>, 2> addresses;
    std::atomic<int> connected;
    std::atomic<std::uint64_t> limit;  ///< How many messages the sender may post.
    std::atomic<std::uint64_t> sent;   ///< Completed.
    std::atomic<std::uint64_t> received;
    std::atomic<std::uint64_t> wrong;    ///< Out of order, damaged, or failed.
    std::atomic<std::uint64_t> damaged;  ///< Those of them that the receiver has found.
    std::array<std::atomic<std::uint64_t>, 2> allocations;
  };
  static constexpr std::uint64_t kEndless = UINT64_MAX;
  /// So many are in flight at most, which is more than a ring holds.
  static constexpr std::uint32_t kWindow = 1024;

  static std::uint32_t size_of(std::uint64_t message);

  /// Without an `ack_timeout`, a lost packet stops RC too.
  Stream(ibv_qp_type type, const char* from, const char* to, std::uint64_t limit = kEndless,
         std::uint8_t ack_timeout = 0);
  Stream(const Stream&) = delete;
  ~Stream();

  Board& board() const { return *board_; }
  pid_t pid(Side side) const { return pids_[side]; }
  void kill(Side side);
  void stop(Side side) const;
  /// Lets the sender post so many more, and waits until they are sent, or received too.
  void send(std::uint64_t messages) const;
  void deliver(std::uint64_t messages) const;

 private:
  Board* board_;
  std::array<pid_t, 2> pids_{};
};

/// The test's own connection to the daemon.
class Control {
 public:
  ipc::Json call(const char* command, const ipc::Json& arguments = {}) {
    return client_.call(command, arguments);
  }
  ipc::Json bypass_status() { return call("status").at("cut_through"); }
  ipc::Json port(const std::string& name);
  void add_fault(const char* kind, const char* target, const ipc::Json& options);

 private:
  ipc::RawClient client_;
};

}  // namespace ibemu::test
