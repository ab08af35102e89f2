#include "topology/devices.h"

#include <fmt/core.h>

#include "topology/limits.h"

namespace ibemu {
namespace {

/// A GUID holds the vendor, the kind, two bytes of serial number, the adapter and the port. So
/// 021b:e001:0002:0001 is node2:1.
Guid make_guid(DeviceKind kind, std::uint64_t serial, std::uint64_t adapter) {
  return Guid{std::uint64_t{kVendorId} << 40 | static_cast<std::uint64_t>(kind) << 32 |
              serial << 16 | adapter << 8};
}

}  // namespace

DeviceSpec make_switch(std::string name, std::size_t serial, std::size_t port_count) {
  DeviceSpec device{.kind = DeviceKind::kSwitch,
                    .description = name.substr(0, kMaxDescriptionBytes),
                    .part_id = kSwitchPartId,
                    .port_count = static_cast<std::uint8_t>(port_count)};
  device.name = std::move(name);
  set_guid(device, make_guid(DeviceKind::kSwitch, serial, 0));
  return device;
}

DeviceSpec make_adapter(const std::string& node, std::size_t serial, std::size_t index,
                        std::size_t port_count) {
  DeviceSpec device{
      .name = adapter_name(node, index),
      .description = fmt::format("{} ibemu{}", node, index).substr(0, kMaxDescriptionBytes),
      .port_count = static_cast<std::uint8_t>(port_count)};
  set_guid(device, make_guid(DeviceKind::kAdapter, serial, index));
  return device;
}

void set_guid(DeviceSpec& device, Guid guid) {
  device.guid = guid;
  device.system_guid = guid;
  device.port_guids.clear();
  if (device.kind == DeviceKind::kSwitch) return;
  for (unsigned port = 1; port <= device.port_count; ++port) {
    device.port_guids.push_back(Guid{guid.value + port});
  }
}

std::string adapter_name(const std::string& node, std::size_t index) {
  return index == 0 ? node : fmt::format("{}/ibemu{}", node, index);
}

}  // namespace ibemu
