#include "switchd/kernel/sysfs/counter_files.h"

#include <fcntl.h>

#include "os/file_descriptor.h"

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

/// The file is written in place, and is never empty on the way. One that is not the daemon's own,
/// such as a link to another file, is replaced.
void write_number(const os::Directory& folder, const char* name, std::uint64_t number) {
  const std::string line = std::to_string(number) + '\n';
  if (folder.type_of(name) == S_IFREG) {
    const os::FileDescriptor file = folder.open(name, O_WRONLY);
    if (struct stat status{}; fstat(file.get(), &status) == 0 && status.st_nlink == 1) {
      os::checked(write(file.get(), line.data(), line.size()), name);
      os::checked(ftruncate(file.get(), std::ssize(line)), name);
      return;
    }
  }
  folder.write(name, 0644, line);
}

}  // namespace

void CounterFiles::create(PortId port, const std::filesystem::path& directory) {
  const Directory& made = directories_[port] = {directory, fabric_.performance(port)};
  const os::Directory folder = base_.make_folder(directory);
  for (const auto& [name, counter] : kFiles) write_number(folder, name, made.written[counter]);
}

void CounterFiles::watch(const NodeSpec& node) {
  for (const DeviceId adapter : node.adapters) {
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
bool CounterFiles::update(PortId port, Directory& directory) const try {
  const wire::PerformanceCounters current = fabric_.performance(port);
  std::optional<os::Directory> folder;
  for (const auto& [name, counter] : kFiles) {
    if (current[counter] == directory.written[counter]) continue;
    if (!folder) folder = base_.folder(directory.path);
    write_number(*folder, name, current[counter]);
    directory.written[counter] = current[counter];
  }
  return folder.has_value();
} catch (const std::system_error&) {
  return false;
}

}  // namespace ibemu::switchd
