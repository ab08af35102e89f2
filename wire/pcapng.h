// Capture files that stock Wireshark decodes: pcapng blocks that hold ERF records. (Wireshark does
// not dissect pcap's own InfiniBand link type.)
#pragma once

#include <string_view>
#include <vector>

#include "wire/bytes.h"
#include "wire/flow_control.h"
#include "wire/time.h"

namespace ibemu::wire {

/// Encodes a capture into a buffer, which the caller empties as it sees fit.
class PcapngEncoder {
 public:
  /// Where and when a packet was seen.
  struct Sighting {
    std::uint32_t interface = 0;
    bool outbound = true;  ///< Seen from the end that the interface's name gives first.
    Duration since_epoch{};
    std::string_view comment;
    std::uint64_t missed = 0;  ///< Packets before this one that the capture had no room for.
  };

  PcapngEncoder();

  /// Returns the number by which sightings refer to the interface.
  std::uint32_t add_interface(std::string_view name);

  /// Records a packet, LRH through ICRC, and appends its VCRC.
  void add_packet(const Sighting& sighting, Bytes packet);
  void add_flow_control(const Sighting& sighting, const FlowControl& packet);

  Bytes encoded() const { return buffer_; }
  /// Forgets the first `size` bytes of encoded().
  void consume(std::size_t size);

 private:
  void add_record(const Sighting& sighting, std::uint8_t erf_type, Bytes body, Bytes trailer);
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
