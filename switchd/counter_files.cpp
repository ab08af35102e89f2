#include "switchd/counter_files.h"

#include <fcntl.h>

#include "link/file_descriptor.h"

namespace ibemu::switchd {
namespace {

using enum wire::PortCounter;

constexpr Duration kRefreshPeriod = std::chrono::milliseconds{50};

constexpr auto kFiles = std::to_array<std::pair<const char*, wire::PortCounter>>({
    {"symbol_error", kSymbolErrors},
    {"link_error_recovery", kLinkErrorRecoveries},
    {"link_downed", kLinkDowned},
    {"port_rcv_errors", kRcvErrors},
    {"port_rcv_remote_physical_errors", kRcvRemotePhysicalErrors},
    {"port_rcv_switch_relay_errors", kRcvSwitchRelayErrors},
    {"port_xmit_discards", kXmitDiscards},
    {"port_xmit_constraint_errors", kXmitConstraintErrors},
    {"port_rcv_constraint_errors", kRcvConstraintErrors},
    {"local_link_integrity_errors", kLocalLinkIntegrityErrors},
    {"excessive_buffer_overrun_errors", kExcessiveBufferOverruns},
    {"VL15_dropped", kVl15Dropped},
    {"port_xmit_data", kXmitData},
    {"port_rcv_data", kRcvData},
    {"port_xmit_packets", kXmitPackets},
    {"port_rcv_packets", kRcvPackets},
    {"port_xmit_wait", kXmitWait},
    {"unicast_xmit_packets", kUnicastXmitPackets},
    {"unicast_rcv_packets", kUnicastRcvPackets},
    {"multicast_xmit_packets", kMulticastXmitPackets},
    {"multicast_rcv_packets", kMulticastRcvPackets},
});

/// In place, and never empty on the way. Returns false, with errno set, if it fails.
bool write_number(const std::filesystem::path& path, std::uint64_t number) {
  const std::string line = std::to_string(number) + '\n';
  const link::FileDescriptor file{open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0644)};
  return file && write(file.get(), line.data(), line.size()) >= 0 &&
         ftruncate(file.get(), std::ssize(line)) == 0;
}

}  // namespace

void CounterFiles::create(fabric::PortId port, const std::filesystem::path& directory) {
  const Directory& made = directories_[port] = {directory, fabric_.performance(port)};
  create_directories(directory);
  for (const auto& [name, counter] : kFiles) {
    if (!write_number(directory / name, made.written[counter]))
      link::checked(-1, directory.c_str());
  }
}

void CounterFiles::watch(const fabric::NodeSpec& node) {
  for (const fabric::DeviceId adapter : node.adapters) {
    for (auto entry = directories_.lower_bound({adapter});
         entry != directories_.end() && entry->first.device == adapter; ++entry) {
      watched_.emplace(entry->first, &entry->second);
      update(entry->first, entry->second);
    }
  }
}

Deadline CounterFiles::refresh(Instant now, bool may_change_unseen) {
  if (watched_.empty()) return std::nullopt;
  if (now < next_refresh_) return next_refresh_;
  next_refresh_ = now + kRefreshPeriod;
  bool changed = false;
  for (const auto& [port, directory] : watched_) changed = update(port, *directory) || changed;
  return changed || may_change_unseen ? Deadline{next_refresh_} : std::nullopt;
}

/// A file that cannot be written keeps its old number until the next try.
bool CounterFiles::update(fabric::PortId port, Directory& directory) const {
  const wire::PerformanceCounters current = fabric_.performance(port);
  bool changed = false;
  for (const auto& [name, counter] : kFiles) {
    if (current[counter] != directory.written[counter] &&
        write_number(directory.path / name, current[counter])) {
      directory.written[counter] = current[counter];
      changed = true;
    }
  }
  return changed;
}

}  // namespace ibemu::switchd
