#include "trunk/shared_memory/ring_medium.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <unistd.h>

#include "ipc/rings/ring.h"
#include "ipc/rings/wakeup.h"
#include "os/error.h"
#include "os/shared_memory.h"
#include "os/unix_socket.h"
#include "trunk/base/medium.h"
#include "trunk/shared_memory/rendezvous.h"

namespace ibemu::trunk {
namespace {

constexpr std::size_t kBurst = 64;
constexpr Duration kReconnectInterval = std::chrono::milliseconds{50};
/// The window leaves an eighth of the ring for reports, so a writer never finds the ring full and
/// need not wait for room.
constexpr std::uint32_t kWindow = ipc::Ring::kCapacity / ipc::Ring::kMaxRecord * 7 / 8;

struct Direction {
  ipc::Ring ring;
  alignas(ipc::kFalseSharingRange) ipc::SleepFlag reader_sleeps;
};

struct Layout {
  Direction from_listener;
  Direction to_listener;
};

struct Rings {
  Rings(const os::FileDescriptor& memory, bool is_listener)
      : mapping(memory, sizeof(Layout)),
        out(is_listener ? mapping.as<Layout>().from_listener : mapping.as<Layout>().to_listener),
        in(is_listener ? mapping.as<Layout>().to_listener : mapping.as<Layout>().from_listener) {}

  os::Mapping mapping;
  Direction& out;
  Direction& in;
  ipc::RingWriter writer{out.ring};
  ipc::RingReader reader{in.ring};
  bool has_published = false;  ///< Whether flush() must wake the peer if that is asleep.
  bool is_asleep = false;
};

struct Connection {
  Connection(os::FileDescriptor socket, const WatchSet& watched)
      : doorbell(std::move(socket)), watch(watched, doorbell.fd()) {}

  ipc::Doorbell doorbell;
  WatchSet::Member watch;
};

/// Returns whether the memory is sealed. A peer that could shrink it could crash this process.
bool cannot_shrink(const os::FileDescriptor& memory) {
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  return seals >= 0 && (seals & F_SEAL_SHRINK) != 0;
}

class RingMedium final : public Medium {
 public:
  explicit RingMedium(const SharedMemorySettings& settings) : rendezvous_(settings, watched_) {}

  MutableBytes reserve() override { return rings_ ? rings_->writer.reserve() : MutableBytes{}; }

  void commit(std::size_t size) override {
    rings_->writer.publish(size);
    rings_->has_published = true;
  }

  void flush() override {
    if (rings_ && std::exchange(rings_->has_published, false) && rings_->out.reader_sleeps.take()) {
      connection_->doorbell.ring();
    }
  }

  void receive(Sink& sink) override {
    if (!rings_) return;
    if (std::exchange(rings_->is_asleep, false)) rings_->in.reader_sleeps.lower();
    const std::size_t count = rings_->reader.drain(kBurst, [&](Bytes datagram) {
      sink.on_datagram(datagram);
      return true;
    });
    if (count > 0) std::ignore = rings_->reader.release();
  }

  Carrier maintain(Instant now, bool /*link_is_up*/) override {
    // A hang-up counts only once all that the dead peer left in the ring has been read.
    const bool hung_up = rings_ && !connection_->doorbell.answer() && rings_->reader.peek().empty();
    if (hung_up) disconnect();
    try {
      if (rendezvous_.is_listener() || (!connection_ && now >= next_attempt_)) try_connect(now);
      if (connection_ && !rings_) take_memory();
    } catch (const std::system_error& error) {
      set_problem(error.what());
      if (!rings_) disconnect();
    }
    return hung_up ? Carrier::kLost : Carrier::kUnchanged;
  }

  Deadline prepare_to_sleep(Instant now) override {
    if (!rings_) return std::nullopt;
    rings_->is_asleep = true;
    rings_->in.reader_sleeps.raise();
    return rings_->reader.peek().empty() ? Deadline{} : now;
  }

  std::optional<int> descriptor() const override { return watched_.fd(); }
  Capacity capacity() const override { return {wire::kMaxPacketSize, kWindow}; }
  std::string description() const override { return "shared memory"; }

 private:
  void try_connect(Instant now) {
    next_attempt_ = now + kReconnectInterval;
    os::FileDescriptor socket = rendezvous_.try_connect();
    if (!socket) {
      // Another user's daemon keeps trying, so the report of it stays between its attempts.
      if (!has_seen_other_user_) set_problem({});
    } else if (connection_) {
      ++discards()[Discard::kForeign];
    } else if (const uid_t user = os::peer_of(socket.get()).uid; user != geteuid()) {
      ++discards()[Discard::kForeign];
      has_seen_other_user_ = true;
      set_problem(
          fmt::format("user {} tried to be the peer, and shared memory joins only daemons "
                      "of one user; use UDP between users",
                      user));
    } else {
      has_seen_other_user_ = false;
      connection_.emplace(std::move(socket), watched_);
      if (rendezvous_.is_listener()) give_memory();
    }
  }

  void give_memory() {
    const os::FileDescriptor memory = os::create_shared_memory("ibemu-trunk", sizeof(Layout));
    os::checked(
        os::send_with(connection_->doorbell.fd(), bytes_of("m"), {&memory, 1}, MSG_DONTWAIT),
        "sending the rings");
    rings_.emplace(memory, true);
    set_problem({});
  }

  void take_memory() {
    std::array<std::uint8_t, 1> byte{};
    os::Descriptors given;
    const ssize_t size = os::receive_with(connection_->doorbell.fd(), byte, given, MSG_DONTWAIT);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0)
      throw os::Error(EBUSY, "the trunk's other end hung up, as it does if it has a peer");
    if (given.size() != 1 || !cannot_shrink(given.front())) {
      ++discards()[Discard::kMalformed];
      throw os::Error(EPROTO, "the trunk's other end sent no sealed memory");
    }
    rings_.emplace(given.front(), false);
    set_problem({});
  }

  void disconnect() {
    rings_.reset();
    connection_.reset();
  }

  WatchSet watched_;
  Rendezvous rendezvous_;
  std::optional<Connection> connection_;
  std::optional<Rings> rings_;  ///< This is set only while there is a connection.
  Instant next_attempt_;
  bool has_seen_other_user_ = false;
};

}  // namespace

std::unique_ptr<Medium> make_medium(const SharedMemorySettings& settings) {
  return std::make_unique<RingMedium>(settings);
}

}  // namespace ibemu::trunk
