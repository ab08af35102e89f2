// Converts between the verbs API's address vectors and packet headers.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>

#include "wire/packet.h"
#include "wire/port.h"

namespace ibemu::transport {

inline Gid to_gid(const ibv_gid& gid) { return wire::load_gid(gid.raw, 0); }

/// Returns the LRH and GRH of a packet that leaves `port` by `path`.
inline wire::Headers route_headers(const PortAttributes& port, const ibv_ah_attr& path) {
  const unsigned path_bits = path.src_path_bits & port.path_bits_mask();
  wire::Headers headers{
      .lrh = {.vl = port.sl_to_vl[path.sl],
              .sl = Sl{path.sl},
              .dlid = Lid{path.dlid},
              .slid = Lid{static_cast<std::uint16_t>(port.lid.value | path_bits)}}};
  if (path.is_global != 0) {
    headers.grh = wire::Grh{.traffic_class = path.grh.traffic_class,
                            .flow_label = path.grh.flow_label,
                            .hop_limit = path.grh.hop_limit,
                            .sgid = port.gid(path.grh.sgid_index),
                            .dgid = to_gid(path.grh.dgid)};
  }
  return headers;
}

/// Returns true if a packet that reached a port comes from the far end of `path`. The peer may send
/// from any of its port's LIDs.
inline bool came_by(const ibv_ah_attr& path, std::uint8_t port_number, const PortAttributes& port,
                    const wire::Packet& packet) {
  return path.port_num == port_number && packet.lrh.slid.value >> port.lmc == path.dlid >> port.lmc;
}

}  // namespace ibemu::transport
