// Each datagram is the payload of an Ethernet frame, and is built in place in an mbuf.
#include <algorithm>
#include <stdexcept>
#include <utility>

#include "trunk/base/medium.h"
#include "trunk/dpdk/eal.h"
#include "trunk/dpdk/module.h"
#include "trunk/dpdk/port.h"

namespace ibemu::trunk {
namespace {

using namespace std::chrono_literals;

/// This is IEEE 802's first EtherType for local experiments.
constexpr std::uint16_t kEtherType = 0x88B5;
constexpr std::uint16_t kBurst = 32;
constexpr std::size_t kMaxMtu = Capacity::kMaxDatagramSize - RTE_ETHER_HDR_LEN;
/// Few drivers can wake a sleeping thread, so it sleeps for a fraction of the time that the port
/// has been quiet.
constexpr int kQuietTimePerSleep = 8;
constexpr Duration kShortestSleep = 50us;
constexpr Duration kLongestSleep = 2ms;

struct FreeMbuf {
  void operator()(rte_mbuf* mbuf) const { rte_pktmbuf_free(mbuf); }
};
using Mbuf = std::unique_ptr<rte_mbuf, FreeMbuf>;

rte_ether_addr parse_peer(const std::string& text) {
  rte_ether_addr address{};
  if (rte_ether_unformat_addr(text.empty() ? "ff:ff:ff:ff:ff:ff" : text.c_str(), &address) != 0) {
    throw std::invalid_argument("'" + text + "' is no MAC address");
  }
  return address;
}

class DpdkMedium final : public Medium {
 public:
  explicit DpdkMedium(const DpdkSettings& settings)
      : mtu_(settings.mtu),
        header_{.dst_addr = parse_peer(settings.peer_mac),
                .ether_type = rte_cpu_to_be_16(kEtherType)},
        port_(settings.port, mtu_),
        joined_(RTE_ETHER_HDR_LEN + mtu_) {
    checked_dpdk(rte_eth_macaddr_get(port_.id(), &header_.src_addr), "has no MAC address");
  }

  ~DpdkMedium() override {
    port_.wait_until_ready();
    flush();
    rte_pktmbuf_free_bulk(queue_.data(), queued_);
  }

  MutableBytes reserve() override {
    if (queued_ == kBurst) flush();
    if (queued_ == kBurst) return {};
    if (!reserved_) reserved_.reset(rte_pktmbuf_alloc(port_.pool()));
    if (!reserved_) return {};
    return {rte_pktmbuf_mtod_offset(reserved_.get(), std::uint8_t*, sizeof header_), mtu_};
  }

  void commit(std::size_t size) override {
    *reinterpret_cast<rte_ether_hdr*>(rte_pktmbuf_append(reserved_.get(), sizeof header_ + size)) =
        header_;
    queue_[queued_++] = reserved_.release();
    was_active_ = true;
  }

  void flush() override {
    if (queued_ == 0 || !port_.is_ready()) return;
    const std::uint16_t sent = rte_eth_tx_burst(port_.id(), 0, queue_.data(), queued_);
    std::shift_left(queue_.begin(), queue_.begin() + queued_, sent);
    queued_ -= sent;
  }

  void receive(Sink& sink) override {
    if (!port_.is_ready()) return;
    std::array<rte_mbuf*, kBurst> burst{};
    const std::uint16_t count = rte_eth_rx_burst(port_.id(), 0, burst.data(), kBurst);
    for (rte_mbuf* frame : std::span{burst}.first(count)) deliver(*Mbuf{frame}, sink);
    was_active_ = was_active_ || count > 0;
  }

  Carrier maintain(Instant now, bool /*link_is_up*/) override {
    const bool had_carrier = std::exchange(has_carrier_, port_.maintain(now));
    if (has_carrier_) {
      if (!had_carrier) set_problem({});
      return Carrier::kUnchanged;
    }
    set_problem("DPDK port " + port_.name() + " has no carrier");
    rte_pktmbuf_free_bulk(queue_.data(), std::exchange(queued_, 0));
    return had_carrier ? Carrier::kLost : Carrier::kUnchanged;
  }

  Deadline prepare_to_sleep(Instant now) override {
    if (std::exchange(was_active_, false)) quiet_since_ = now;
    return now +
           std::clamp((now - quiet_since_) / kQuietTimePerSleep, kShortestSleep, kLongestSleep);
  }

  std::optional<int> descriptor() const override { return std::nullopt; }
  Capacity capacity() const override { return {mtu_, port_.receive_descriptors() / 2U}; }
  std::string description() const override { return "dpdk (" + port_.name() + ")"; }

 private:
  void deliver(const rte_mbuf& frame, Sink& sink) {
    const std::uint32_t size = std::min<std::size_t>(frame.pkt_len, joined_.size());
    const void* bytes = rte_pktmbuf_read(&frame, 0, size, joined_.data());
    if (size >= sizeof header_ && is_from_peer(*static_cast<const rte_ether_hdr*>(bytes))) {
      sink.on_datagram(
          Bytes{static_cast<const std::uint8_t*>(bytes), size}.subspan(sizeof header_));
    } else {
      ++discards()[Discard::kForeign];
    }
  }

  bool is_from_peer(const rte_ether_hdr& frame) const {
    const auto fits = [](const rte_ether_addr& wanted, const rte_ether_addr& actual) {
      return rte_is_broadcast_ether_addr(&wanted) != 0 ||
             rte_is_same_ether_addr(&wanted, &actual) != 0;
    };
    return frame.ether_type == header_.ether_type && fits(header_.dst_addr, frame.src_addr) &&
           fits(frame.dst_addr, header_.src_addr);
  }

  std::size_t mtu_;
  rte_ether_hdr header_;
  Port port_;
  Mbuf reserved_;
  std::array<rte_mbuf*, kBurst> queue_{};
  std::uint16_t queued_ = 0;
  std::vector<std::uint8_t> joined_;  ///< A frame that came in several mbufs is copied here.
  bool has_carrier_ = false;
  bool was_active_ = false;
  Instant quiet_since_;
};

std::unique_ptr<Medium> open_port(const DpdkSettings& settings) {
  if (settings.mtu < Capacity::kMinDatagramSize || settings.mtu > kMaxMtu) {
    throw std::invalid_argument("a DPDK trunk's MTU is from " +
                                std::to_string(Capacity::kMinDatagramSize) + " to " +
                                std::to_string(kMaxMtu));
  }
  start_eal(settings.eal_arguments);
  return std::make_unique<DpdkMedium>(settings);
}

}  // namespace

const DpdkModule ibemu_dpdk_module{.version = IBEMU_VERSION, .open = open_port};

}  // namespace ibemu::trunk
