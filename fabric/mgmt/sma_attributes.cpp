#include "fabric/mgmt/sma_attributes.h"

namespace ibemu::fabric {
namespace {

using wire::MadStatus;

constexpr std::uint32_t kRevision = 1;

MadStatus node_description(const SmaRequest& request) {
  if (request.is_set) return MadStatus::kUnsupportedAttribute;
  return request.answer(wire::NodeDescription::from(request.arrival.device.spec.description));
}

MadStatus node_info(const SmaRequest& request) {
  if (request.is_set) return MadStatus::kUnsupportedAttribute;
  const DeviceSpec& spec = request.arrival.device.spec;
  return request.answer(wire::NodeInfo{.type = static_cast<wire::NodeType>(spec.kind),
                                       .port_count = spec.port_count,
                                       .system_guid = spec.system_guid,
                                       .node_guid = spec.guid,
                                       .port_guid = request.arrival.end_port().guids[0],
                                       .partition_cap = PortAttributes::kPKeyCount,
                                       .device_id = spec.part_id,
                                       .revision = kRevision,
                                       .local_port = request.arrival.id.number,
                                       .vendor_id = spec.vendor_id});
}

MadStatus guid_info(SmaRequest& request) {
  if (request.modifier != 0) return MadStatus::kInvalidValue;
  Port& port = request.arrival.end_port();
  if (request.is_set) {
    const Guid burnt_in = port.guids[0];
    port.guids = request.value<wire::GuidInfo>().entries;
    port.guids[0] = burnt_in;
    request.changed = &port;
  }
  return request.answer(wire::GuidInfo{port.guids});
}

MadStatus pkey_table(SmaRequest& request) {
  Port* port = request.port(request.modifier >> 16);
  if (port == nullptr || (request.modifier & 0xFFFF) != 0) return MadStatus::kInvalidValue;
  if (request.is_set) {
    port->pkeys = request.value<wire::PKeyTable>().entries;
    request.changed = port;
  }
  return request.answer(wire::PKeyTable{port->pkeys});
}

void set_sl_to_vl(Port& out, std::optional<std::uint8_t> input, const wire::SlToVlTable& table) {
  if (input) {
    out.sl_to_vl_by_input[*input] = table;
  } else {
    out.sl_to_vl = table;
    out.sl_to_vl_by_input.clear();
  }
}

MadStatus sl_to_vl_table(SmaRequest& request) {
  Device& device = request.arrival.device;
  const auto input = static_cast<std::uint8_t>(device.is_switch() ? request.modifier >> 8 : 0);
  Port* out = request.port(request.modifier & 0xFF);
  if (out == nullptr || request.port(input) == nullptr) return MadStatus::kInvalidValue;

  if (request.is_set) {
    const auto table = request.value<wire::SlToVlTable>();
    const bool one_input = device.is_switch() && (request.modifier & wire::kAllInputPorts) == 0;
    const bool all_outputs = device.is_switch() && (request.modifier & wire::kAllOutputPorts) != 0;
    for (Port& port : all_outputs ? std::span{device.ports} : std::span{out, 1}) {
      set_sl_to_vl(port, one_input ? std::optional{input} : std::nullopt, table);
    }
    request.changed = out;
  }
  wire::SlToVlTable table;
  for (std::uint8_t sl = 0; sl < kSlCount; ++sl) table.entries[sl] = out->vl_for(Sl{sl}, input);
  return request.answer(table);
}

MadStatus vl_arbitration_table(SmaRequest& request) {
  using Table = wire::VlArbitrationTable;
  Port* port = request.port(request.modifier & 0xFFFF);
  const std::uint32_t block = request.modifier >> 16;
  if (port == nullptr ||
      (block != Table::kLowPriorityBlock && block != Table::kHighPriorityBlock)) {
    return MadStatus::kInvalidValue;
  }
  const auto priority =
      block == Table::kLowPriorityBlock ? VlArbiter::Priority::kLow : VlArbiter::Priority::kHigh;
  if (request.is_set) {
    port->arbiter.set_table(priority, request.value<Table>());
    request.changed = port;
  }
  return request.answer(port->arbiter.table(priority));
}

MadStatus switch_info(const SmaRequest& request, wire::SwitchInfo& info) {
  if (request.is_set) {
    const auto asked = request.value<wire::SwitchInfo>();
    if (asked.linear_top.value >= info.linear_cap) return MadStatus::kInvalidValue;
    info.linear_top = asked.linear_top;
    info.lifetime = asked.lifetime;
    if (asked.port_state_change) info.port_state_change = false;
  }
  return request.answer(info);
}

/// Reads or writes a block of a table that has an entry for each unicast LID.
template <typename Block, typename Entry>
MadStatus linear_table(const SmaRequest& request, std::vector<Entry>& table, Entry unset) {
  if (request.modifier >= SwitchTables::kLinearCap / Block::kCount) return MadStatus::kInvalidValue;
  if (request.is_set) request.value<Block>().paste(table, request.modifier, unset);
  return request.answer(Block::cut(table, request.modifier, unset));
}

MadStatus multicast_table(const SmaRequest& request, std::vector<PortSet>& table) {
  using Block = wire::MulticastForwardingTable;
  const std::size_t first_lid = (request.modifier & 0x1FF) * Block::kCount;
  const unsigned first_port = (request.modifier >> wire::kMaskPositionShift) * wire::kPortsPerMask;
  if (first_lid >= SwitchTables::kMulticastCap || request.port(first_port) == nullptr) {
    return MadStatus::kInvalidValue;
  }
  const PortSet covered = PortSet{0xFFFF} << first_port;
  if (request.is_set) {
    table.resize(std::max(table.size(), first_lid + Block::kCount));
    for (std::size_t lid = first_lid; const std::uint16_t mask : request.value<Block>().entries) {
      table[lid] = (table[lid] & ~covered) | PortSet{mask} << first_port;
      ++lid;
    }
  }
  Block block;
  for (std::size_t i = 0; i < Block::kCount && first_lid + i < table.size(); ++i) {
    block.entries[i] = ((table[first_lid + i] & covered) >> first_port).to_ulong();
  }
  return request.answer(block);
}

MadStatus adaptive_port_group(const SmaRequest& request, SwitchTables& tables) {
  const std::size_t group = request.modifier;
  if (group >= SwitchTables::kGroupCap) return MadStatus::kInvalidValue;
  if (request.is_set) {
    const auto asked = request.value<wire::AdaptivePortGroup>();
    tables.groups.resize(std::max(tables.groups.size(), group + 1));
    tables.groups[group].clear();
    for (const Port& port : request.arrival.device.ports) {
      if (asked.entries[port.id.number]) tables.groups[group].push_back(port.id.number);
    }
  }
  wire::AdaptivePortGroup members;
  if (group < tables.groups.size()) {
    for (const std::uint8_t port : tables.groups[group]) members.entries[port] = true;
  }
  return request.answer(members);
}

MadStatus access_switch_attribute(std::uint16_t attribute, const SmaRequest& request) {
  SwitchTables& tables = *request.arrival.device.tables;
  switch (attribute) {
    case wire::SwitchInfo::kAttribute:
      return switch_info(request, tables.info);
    case wire::LinearForwardingTable::kAttribute:
      return linear_table<wire::LinearForwardingTable>(request, tables.port_of_lid, wire::kNoPort);
    case wire::MulticastForwardingTable::kAttribute:
      return multicast_table(request, tables.ports_of_multicast_lid);
    case wire::AdaptiveForwardingTable::kAttribute:
      return linear_table<wire::AdaptiveForwardingTable>(request, tables.group_of_lid,
                                                         std::uint16_t{0});
    case wire::AdaptivePortGroup::kAttribute:
      return adaptive_port_group(request, tables);
    default:
      return MadStatus::kUnsupportedAttribute;
  }
}

}  // namespace

MadStatus access_attribute(std::uint16_t attribute, SmaRequest& request) {
  switch (attribute) {
    case wire::NodeDescription::kAttribute:
      return node_description(request);
    case wire::NodeInfo::kAttribute:
      return node_info(request);
    case wire::GuidInfo::kAttribute:
      return guid_info(request);
    case wire::PortInfo::kAttribute:
      return access_port_info(request);
    case wire::MellanoxPortInfo::kAttribute:
      return access_mellanox_port_info(request);
    case wire::PKeyTable::kAttribute:
      return pkey_table(request);
    case wire::SlToVlTable::kAttribute:
      return sl_to_vl_table(request);
    case wire::VlArbitrationTable::kAttribute:
      return vl_arbitration_table(request);
    default:
      return request.arrival.device.is_switch() ? access_switch_attribute(attribute, request)
                                                : MadStatus::kUnsupportedAttribute;
  }
}

}  // namespace ibemu::fabric
