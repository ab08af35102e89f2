// Capture files that stock Wireshark decodes: pcapng blocks that hold ERF records. (Wireshark does
// not dissect pcap's own InfiniBand link type.)
#pragma once

#include <string_view>
#include <vector>

#include "wire/bytes.h"
#include "wire/flow_control.h"
#include "wire/time.h"

namespace ibemu::wire {

/// Encodes a capture into a buffer, which grows until the caller takes bytes out with encoded() and
/// consume(). It does no I/O and has no lock.
class PcapngEncoder {
 public:
  /// Where and when a packet was seen.
  struct PacketInfo {
    std::uint32_t interface = 0;
    /// Whether the packet left the end that the interface's name gives first.
    bool outbound = true;
    Duration since_epoch{};
    std::string_view comment;
    /// The number of packets just before this one that the capture had no room for.
    std::uint64_t missed = 0;
  };

  PcapngEncoder();

  /// Declares an interface, such as a cable, and returns the number by which packets refer to it.
  std::uint32_t add_interface(std::string_view name);

  /// Records a packet, LRH through ICRC, and appends its VCRC.
  void add_packet(const PacketInfo& info, Bytes packet);
  void add_flow_control(const PacketInfo& info, const FlowControl& packet);

  /// Returns the bytes that have not been consumed. Any call that changes the encoder invalidates
  /// them.
  Bytes encoded() const { return buffer_; }
  /// Discards the first `size` bytes of encoded(), once the caller has written them out.
  void consume(std::size_t size);

 private:
  void add_record(const PacketInfo& info, std::uint8_t erf_type, Bytes body, Bytes trailer);
  std::size_t begin_block(std::uint32_t type);
  void end_block(std::size_t start);
  void add_option(std::uint16_t code, Bytes value);
  MutableBytes extend(std::size_t size);
  void append(Bytes bytes);
  void pad();
  template <std::size_t Size>
  void append_le(std::uint64_t value);

  std::vector<std::uint8_t> buffer_;
  std::size_t consumed_ = 0;
  std::uint32_t interface_count_ = 0;
};

}  // namespace ibemu::wire
