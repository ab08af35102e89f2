#pragma once

#include <optional>
#include <string>

#include "trunk/base/discard.h"
#include "wire/bytes.h"
#include "wire/time.h"

namespace ibemu::trunk {

/// What one end of a medium can receive.
struct Capacity {
  static constexpr std::size_t kMinDatagramSize = 512;
  static constexpr std::size_t kMaxDatagramSize = 16384;
  static constexpr std::uint32_t kMinWindow = 4;
  static constexpr std::uint32_t kMaxWindow = 4096;

  std::size_t datagram_size = 0;
  /// How many datagrams of that size, plus a few bare headers, can wait unread without a loss.
  std::uint32_t window = 0;
};

/// The transport under a trunk: shared memory, UDP or DPDK. It moves datagrams between two ends,
/// and knows nothing of their contents. It may lose, repeat or reorder them. No call blocks. It has
/// no lock, and only its trunk calls it, on that trunk's thread.
class Medium {
 public:
  /// Takes what receive() finds, and is called only from there.
  class Sink {
   public:
    /// Receives a datagram, which padding may follow. The bytes are valid only during the call. The
    /// sink may call reserve(), commit() and flush() from here.
    virtual void on_datagram(Bytes datagram) = 0;
    virtual bool is_up() const = 0;

   protected:
    ~Sink() = default;
  };
  enum class Carrier : std::uint8_t { kUnchanged, kLost };

  virtual ~Medium() = default;

  /// Returns a buffer for one datagram, or an empty span if there is no room now. The buffer is
  /// valid until the next reserve(), flush() or maintain(), and need not be used.
  virtual MutableBytes reserve() = 0;
  /// Queues the first `size` bytes of the last reservation.
  virtual void commit(std::size_t size) = 0;
  /// Sends what is queued. Whatever cannot be sent yet stays queued.
  virtual void flush() = 0;
  /// Passes a bounded number of received datagrams to `sink`.
  virtual void receive(Sink& sink) = 0;

  /// Does the slow work, such as finding the peer, and returns kLost if the connection to the peer
  /// has just broken. It is called when the descriptor is readable, every few milliseconds of
  /// polling, and at least ten times a second while the link is down.
  virtual Carrier maintain(Instant now, bool link_is_up) = 0;
  /// Arranges for the next arrival to make the descriptor readable. Returns the time by which the
  /// medium must be polled even if that does not happen.
  virtual Deadline prepare_to_sleep(Instant now) = 0;
  /// Returns the descriptor to wait on, which never changes, or nothing if the medium can only be
  /// polled.
  virtual std::optional<int> descriptor() const = 0;

  virtual Capacity capacity() const = 0;
  /// Returns the medium's name for the status, such as "udp (io_uring)".
  virtual std::string description() const = 0;
  /// Returns what keeps the medium from working, or an empty string if it knows of nothing.
  const std::string& problem() const { return problem_; }
  /// Returns the counters to which both the medium and its trunk add their discards.
  Discards& discards() { return discards_; }

 protected:
  void set_problem(std::string problem) { problem_ = std::move(problem); }

 private:
  std::string problem_;
  Discards discards_;
};

}  // namespace ibemu::trunk
