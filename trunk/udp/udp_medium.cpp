#include "trunk/udp/udp_medium.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "trunk/base/medium.h"
#include "trunk/udp/batch_queue.h"
#include "trunk/udp/resolver.h"
#include "trunk/udp/udp_socket.h"

namespace ibemu::trunk {
namespace {

/// This is the size of the IPv6 and UDP headers. It is used for IPv4 too, since the datagram size
/// is fixed before the names are resolved.
constexpr std::size_t kHeadersSize = 48;
constexpr std::size_t kMinMtu = 576;
constexpr Duration kRetryInterval = std::chrono::microseconds{200};

std::size_t datagram_size_for(std::size_t mtu) {
  if (mtu < kMinMtu) throw std::invalid_argument(fmt::format("an MTU is {} or more", kMinMtu));
  return std::min(mtu - kHeadersSize, Capacity::kMaxDatagramSize);
}

bool has(const std::vector<UdpAddress>& addresses, const UdpAddress& address) {
  return std::ranges::find(addresses, address) != addresses.end();
}

class UdpMedium final : public Medium {
 public:
  UdpMedium(const UdpSettings& settings, const LookUp& find)
      : settings_(settings),
        local_(HostAndPort::parse(settings.local), find),
        peer_(HostAndPort::parse(settings.peer), find),
        capacity_{datagram_size_for(settings.mtu), Capacity::kMinWindow},
        queue_(capacity_.datagram_size, destination_) {
    find_route();
  }

  MutableBytes reserve() override {
    if (!socket_) return {};
    if (queue_.reserve().empty()) flush();
    return queue_.reserve();
  }

  void commit(std::size_t size) override { queue_.commit(size); }

  void flush() override {
    while (!queue_.is_empty()) {
      const int sent = socket_->io().send(queue_.messages());
      if (sent == -EAGAIN || sent == -ENOBUFS || sent == -ENOMEM) return;
      if (sent > 0) {
        queue_.pop(sent);
      } else {
        give_up_on_first(-sent);
      }
    }
  }

  void receive(Sink& sink) override {
    if (!socket_) return;
    socket_->io().receive([this, &sink](const Batch& batch) { split_batch(batch, sink); });
  }

  Carrier maintain(Instant now, bool link_is_up) override {
    if (link_is_up) {
      send_problem_.clear();
      set_problem({});
      return Carrier::kUnchanged;
    }
    try {
      local_.refresh(now);
      peer_.refresh(now);
      find_route();
    } catch (const std::system_error& error) {
      set_problem(fmt::format("cannot start a look-up: {}", error.what()));
    }
    return Carrier::kUnchanged;
  }

  Deadline prepare_to_sleep(Instant now) override {
    return queue_.is_empty() ? Deadline{} : now + kRetryInterval;
  }

  std::optional<int> descriptor() const override { return watched_.fd(); }
  Capacity capacity() const override { return capacity_; }
  std::string description() const override {
    return socket_ ? fmt::format("udp ({})", socket_->io_name()) : "udp";
  }

 private:
  void split_batch(const Batch& batch, Sink& sink) {
    const bool is_from_peer = has(peer_.addresses(), batch.source);
    // If the peer's name has several addresses, the one that datagrams come from is the one to
    // answer. A source can be forged, so it does not redirect a link that is up.
    if (is_from_peer && !sink.is_up()) destination_ = batch.source;
    Bytes rest = batch.bytes;
    do {
      const Bytes datagram = rest.first(std::min(batch.datagram_size, rest.size()));
      rest = rest.subspan(datagram.size());
      if (is_from_peer) {
        sink.on_datagram(datagram);
      } else {
        ++discards()[Discard::kForeign];
      }
    } while (!rest.empty());
  }

  void give_up_on_first(int error) {
    const std::size_t datagrams = queue_.pop(1);
    discards()[Discard::kSendFailed] += datagrams;
    // EIO is how the kernel reports that the route cannot segment.
    if (error == EIO && datagrams > 1) queue_.stop_batching();
    send_problem_ = fmt::format("cannot send to {} with an MTU of {}: {}", peer_.name().text(),
                                settings_.mtu, std::strerror(error));
  }

  /// Keeps the socket and the destination in step with the addresses of the two names.
  void find_route() {
    if (socket_ &&
        !(has(local_.addresses(), socket_->local()) && choose_destination(socket_->local()))) {
      discards()[Discard::kSendFailed] += queue_.pop(queue_.messages().size());
      socket_.reset();
    }
    std::string problem = socket_ ? send_problem_ : "the two ends have no version of IP in common";
    for (const UdpAddress& local : local_.addresses()) {
      if (!socket_ && choose_destination(local)) problem = bind(local);
    }
    for (const Resolver* resolver : {&peer_, &local_}) {
      if (!resolver->problem().empty()) problem = resolver->problem();
    }
    set_problem(std::move(problem));
  }

  /// Picks a destination that this address can reach. Returns false if there is none.
  bool choose_destination(const UdpAddress& local) {
    const auto& known = peer_.addresses();
    if (destination_.family() == local.family() && has(known, destination_)) return true;
    const auto found = std::ranges::find_if(
        known, [&](const UdpAddress& peer) { return peer.family() == local.family(); });
    if (found != known.end()) destination_ = *found;
    return found != known.end();
  }

  /// Opens the socket. Returns why that failed, or an empty string.
  std::string bind(const UdpAddress& local) try {
    socket_.emplace(local, settings_, watched_);
    capacity_.window = socket_->window(capacity_.datagram_size);
    if (!socket_->can_segment()) queue_.stop_batching();
    return {};
  } catch (const std::system_error& error) {
    return fmt::format("cannot use {}: {}", local_.name().text(), error.what());
  }

  UdpSettings settings_;
  Resolver local_;
  Resolver peer_;
  Capacity capacity_;
  WatchSet watched_;
  std::optional<UdpSocket> socket_;  ///< This is set only while there is a destination.
  UdpAddress destination_{};
  BatchQueue queue_;
  std::string send_problem_;
};

}  // namespace

std::unique_ptr<Medium> make_medium(const UdpSettings& settings, const LookUp& find) {
  return std::make_unique<UdpMedium>(settings, find);
}

}  // namespace ibemu::trunk
