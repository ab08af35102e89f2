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
  /// How many datagrams of that size, and a few bare headers, can lie unread with none lost.
  std::uint32_t window = 0;
};

/// A back end: it moves datagrams between two ends, and knows nothing of what is in them. It may
/// lose, repeat or reorder them. No call blocks.
class Medium {
 public:
  class Sink {
   public:
    /// The bytes last for the call, which may send. There may be padding after the datagram.
    virtual void on_datagram(Bytes datagram) = 0;
    virtual bool is_up() const = 0;

   protected:
    ~Sink() = default;
  };
  enum class Carrier : std::uint8_t { kUnchanged, kLost };

  virtual ~Medium() = default;

  /// Room for a datagram, or nothing for now. It lasts until the next reserve(), flush() or
  /// attend(), and need not be used.
  virtual MutableBytes reserve() = 0;
  /// Queues the first `size` bytes of the last reservation.
  virtual void commit(std::size_t size) = 0;
  /// Sends what is queued. What finds no room stays queued.
  virtual void flush() = 0;
  /// Passes on a bounded burst of what has come.
  virtual void receive(Sink& sink) = 0;

  /// Does the slow work, such as finding the peer. It is called when the descriptor is readable,
  /// every few milliseconds of polling, and ten times a second or more while the link is down.
  virtual Carrier attend(Instant now, bool link_is_up) = 0;
  /// Makes the descriptor readable at the next arrival. Returns when to poll even if it is not.
  virtual Deadline prepare_to_sleep(Instant now) = 0;
  /// The same for the medium's whole life.
  virtual std::optional<int> descriptor() const = 0;

  virtual Capacity capacity() const = 0;
  /// As in "udp (io_uring)".
  virtual std::string description() const = 0;
  /// What keeps the medium from working, if it knows of anything.
  const std::string& problem() const { return problem_; }
  /// The medium counts its own here, and the trunk adds the rest.
  Discards& discards() { return discards_; }

 protected:
  void set_problem(std::string problem) { problem_ = std::move(problem); }

 private:
  std::string problem_;
  Discards discards_;
};

}  // namespace ibemu::trunk
