#include "switchd/kernel/sysfs/sysfs.h"

#include <fmt/core.h>

#include <utility>

#include "ipc/control/fabric_directory.h"
#include "switchd/attach/process.h"
#include "switchd/kernel/umad/umad_file.h"

namespace ibemu::switchd {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

constexpr const char* kNodes = ipc::FabricDirectory::kNodes;
constexpr mode_t kReadOnly = 0444;

/// Every device file looks like /dev/null, whose numbers these are.
constexpr const char* kDeviceNumbers = "1:3";

std::string state_text(PortState state) {
  static constexpr std::array kNames{"DOWN", "INIT", "ARMED", "ACTIVE"};
  const auto number = static_cast<unsigned>(state);
  return fmt::format("{}: {}", number, kNames.at(number - 1));
}

Files port_files(const PortAttributes& port) {
  Files files{
      {"lid", fmt::format("{:#x}", port.lid.value)},
      {"lid_mask_count", std::to_string(port.lmc)},
      {"sm_lid", fmt::format("{:#x}", port.sm_lid.value)},
      {"sm_sl", std::to_string(port.sm_sl.value)},
      {"state", state_text(port.state)},
      {"phys_state", fmt::format("{}: {}", static_cast<unsigned>(port.physical_state),
                                 name_of(port.physical_state))},
      {"rate", fmt::format("{} Gb/sec ({}X {})", nominal_rate_mbps(port.width, port.speed) / 1000.0,
                           lane_count(port.width), name_of(port.speed))},
      {"cap_mask", fmt::format("{:#010x}", port.capability_mask)},
      {"link_layer", "InfiniBand"},
  };
  for (std::size_t index = 0; index < port.guids.size(); ++index) {
    files[fmt::format("gids/{}", index)] = to_string(port.gid(index));
  }
  for (std::size_t index = 0; index < port.pkeys.size(); ++index) {
    files[fmt::format("pkeys/{}", index)] = fmt::format("{:#06x}", port.pkeys[index].value);
  }
  return files;
}

Files adapter_files(const DeviceSpec& adapter) {
  return {{"node_type", "1: CA"},
          {"node_guid", to_string(adapter.guid)},
          {"sys_image_guid", to_string(adapter.system_guid)},
          {"node_desc", adapter.description},
          {"fw_ver", IBEMU_VERSION},
          {"hw_rev", "0"},
          {"hca_type", "ibemu"},
          {"board_id", "ibemu"},
          {"device/numa_node", "-1"}};
}

fs::path root_path(std::size_t node) { return fs::path{kNodes} / std::to_string(node); }

void write_files(const os::Directory& directory, const Files& files) {
  for (const auto& [name, text] : files) {
    const fs::path path = name;
    if (path.has_parent_path()) {
      directory.make_folder(path.parent_path()).write(path.filename(), kReadOnly, text + '\n');
    } else {
      directory.write(name, kReadOnly, text + '\n');
    }
  }
}

/// Lists `name` in /dev/infiniband.
void add_device_file(const os::Directory& root, const std::string& name) {
  root.make_folder("dev/infiniband").link(name, "/dev/null");
}

void write_mad_files(const os::Directory& root, const Topology& topology, const NodeSpec& node) {
  const os::Directory directory = root.make_folder("sys/class/infiniband_mad");
  write_files(directory, {{"abi_version", "5"}});
  for (std::size_t index = 0; const PortId port : umad_ports(topology, node)) {
    const auto adapter = std::ranges::find(node.adapters, port.device) - node.adapters.begin();
    for (const std::string& name : {fmt::format("umad{}", index), fmt::format("issm{}", index)}) {
      write_files(directory.make_folder(name), {{"ibdev", adapter_name(adapter)},
                                                {"port", std::to_string(port.number)},
                                                {"dev", kDeviceNumbers}});
      add_device_file(root, name);
    }
    ++index;
  }
}

}  // namespace

std::string adapter_name(std::size_t index) { return fmt::format("ibemu{}", index); }

Sysfs::Sysfs(const os::Directory& directory, const fabric::Fabric& fabric, Warnings& warnings)
    : directory_(directory), fabric_(fabric), warnings_(warnings) {
  directory_.remove_all(kNodes);
  // A process that takes a pass opens this folder, perhaps before any node is in use.
  directory_.make_folder(kNodes);
}

Sysfs::~Sysfs() try {
  if (!is_abandoned_) directory_.remove_all(kNodes);
} catch (const std::exception&) {
  return;
}

bool Sysfs::is_written(std::size_t node) const {
  return directory_.type_of(kNodes) == S_IFDIR && directory_.type_of(root_path(node)) == S_IFDIR;
}

std::string Sysfs::root_of(std::size_t node) {
  const Path root = root_path(node);
  if (is_written(node)) return root;
  try {
    write_node(root, fabric_.topology().nodes[node]);
    write_interface(node);
  } catch (const std::system_error&) {
    directory_.folder(kNodes).remove_all(root.filename());
    throw;
  }
  return root;
}

void Sysfs::write_node(const Path& path, const NodeSpec& node) {
  const os::Directory root = directory_.make_folder(path);
  const os::Directory classes = root.make_folder("sys/class");
  write_mad_files(root, fabric_.topology(), node);
  write_files(classes, {{"infiniband_verbs/abi_version", "6"}, {"misc/rdma_cm/abi_version", "4"}});
  add_device_file(root, "rdma_cm");
  for (std::size_t index = 0; index < node.adapters.size(); ++index) {
    const DeviceId device = node.adapters[index];
    const DeviceSpec& adapter = fabric_.topology().devices[device];
    const std::string name = adapter_name(index);
    const Path directory = path / "sys/class/infiniband" / name;
    write_files(directory_.make_folder(directory), adapter_files(adapter));

    const std::string uverbs = fmt::format("uverbs{}", index);
    write_files(classes.make_folder("infiniband_verbs/" + uverbs),
                {{"ibdev", name}, {"dev", kDeviceNumbers}, {"abi_version", "1"}});
    add_device_file(root, uverbs);

    for (std::uint8_t number = 1; number <= usable_ports(adapter); ++number) {
      WrittenPort& port = ports_[{device, number}];
      port = {.directory = directory / "ports" / std::to_string(number),
              .files = port_files(fabric_.attributes({device, number}))};
      write_files(directory_.make_folder(port.directory), port.files);
      counters_.create({device, number}, port.directory / "counters");
    }
  }
}

void Sysfs::set_interface(std::size_t node, const std::string& name) {
  if (std::exchange(interfaces_[node], name) == name) return;
  if (is_written(node)) write_interface(node);
}

void Sysfs::write_interface(std::size_t node) const {
  if (!interfaces_.contains(node)) return;
  const os::Directory adapters = directory_.folder(root_path(node) / "sys/class/infiniband");
  for (std::size_t index = 0; index < fabric_.topology().nodes[node].adapters.size(); ++index) {
    const os::Directory device = adapters.folder(adapter_name(index) + "/device");
    device.remove_all("net");
    device.make_folder("net/" + interfaces_.at(node));
  }
}

void Sysfs::update(PortId port) try {
  if (const auto found = ports_.find(port); found != ports_.end())
    write_changes(port, found->second);
} catch (const std::system_error& failure) {
  warnings_.add(std::string("a node's sysfs files are out of date: ") + failure.what());
  // A disk may have room again, but files that have been deleted do not come back.
  if (failure.code() != std::errc::no_such_file_or_directory) stale_ports_.insert(port);
}

Deadline Sysfs::retry_if_due(Instant now) {
  constexpr Duration kInterval = std::chrono::milliseconds{250};
  if (!stale_ports_.empty() && now >= next_retry_) {
    next_retry_ = now + kInterval;
    for (const PortId port : std::exchange(stale_ports_, {})) update(port);
  }
  return stale_ports_.empty() ? Deadline{} : next_retry_;
}

void Sysfs::write_changes(PortId port, WrittenPort& written) {
  const Files current = port_files(fabric_.attributes(port));

  const auto replace = [&](const std::string& name) {
    if (written.files[name] == current.at(name)) return;
    const Path path = written.directory / name;
    const os::Directory folder = directory_.folder(path.parent_path());
    const os::Directory nodes = directory_.folder(kNodes);
    nodes.write("draft", kReadOnly, current.at(name) + '\n');
    nodes.move("draft", folder, path.filename());
    written.files[name] = current.at(name);
  };
  // Scripts wait for the state and then read the rest, so the state goes last.
  for (const auto& file : current) {
    if (file.first != "state") replace(file.first);
  }
  replace("state");
}

}  // namespace ibemu::switchd
