#include "switchd/sysfs.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <utility>

#include "link/file_descriptor.h"
#include "switchd/process.h"
#include "switchd/umad_file.h"

namespace ibemu::switchd {
namespace {

namespace fs = std::filesystem;
using Files = std::map<std::string, std::string>;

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

Files adapter_files(const fabric::DeviceSpec& adapter) {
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

void write_file(const fs::path& path, std::string_view text) {
  const link::FileDescriptor file{link::checked(
      open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444), path.c_str())};
  const std::string line = std::string(text) + '\n';
  link::checked(write(file.get(), line.data(), line.size()), path.c_str());
}

void write_files(const fs::path& directory, const Files& files) {
  fs::path made;
  for (const auto& [name, text] : files) {
    const fs::path path = directory / name;
    if (path.parent_path() != made) fs::create_directories(made = path.parent_path());
    write_file(path, text);
  }
}

/// Lists `name` in /dev/infiniband.
void add_device_file(const fs::path& root, const std::string& name) {
  fs::create_directories(root / "dev/infiniband");
  fs::create_symlink("/dev/null", root / "dev/infiniband" / name);
}

void write_mad_files(const fs::path& root, const fabric::Topology& topology,
                     const fabric::NodeSpec& node) {
  const fs::path directory = root / "sys/class/infiniband_mad";
  write_files(directory, {{"abi_version", "5"}});
  for (std::size_t index = 0; const fabric::PortId port : umad_ports(topology, node)) {
    const auto adapter = std::ranges::find(node.adapters, port.device) - node.adapters.begin();
    for (const std::string& name : {fmt::format("umad{}", index), fmt::format("issm{}", index)}) {
      write_files(directory / name, {{"ibdev", adapter_name(adapter)},
                                     {"port", std::to_string(port.number)},
                                     {"dev", kDeviceNumbers}});
      add_device_file(root, name);
    }
    ++index;
  }
}

}  // namespace

std::string adapter_name(std::size_t index) { return fmt::format("ibemu{}", index); }

Sysfs::Sysfs(const link::FabricDirectory& directory, const fabric::Fabric& fabric)
    : directory_(Path{directory.path()} / link::FabricDirectory::kNodes), fabric_(fabric) {
  fs::remove_all(directory_);
  fs::create_directory(directory_);
}

Sysfs::~Sysfs() {
  std::error_code ignored;
  fs::remove_all(directory_, ignored);
}

std::string Sysfs::root_of(std::size_t node) {
  const Path root = directory_ / std::to_string(node);
  if (!fs::exists(root)) {
    try {
      write_node(root, fabric_.topology().nodes[node]);
      write_interface(node);
    } catch (const std::system_error&) {
      fs::remove_all(root);
      throw;
    }
  }
  return directory_.filename() / root.filename();
}

void Sysfs::write_node(const Path& root, const fabric::NodeSpec& node) {
  const Path classes = root / "sys/class";
  write_mad_files(root, fabric_.topology(), node);
  write_files(classes, {{"infiniband_verbs/abi_version", "6"}, {"misc/rdma_cm/abi_version", "4"}});
  add_device_file(root, "rdma_cm");
  for (std::size_t index = 0; index < node.adapters.size(); ++index) {
    const fabric::DeviceId device = node.adapters[index];
    const fabric::DeviceSpec& adapter = fabric_.topology().devices[device];
    const std::string name = adapter_name(index);
    const Path directory = classes / "infiniband" / name;
    write_files(directory, adapter_files(adapter));

    const std::string uverbs = fmt::format("uverbs{}", index);
    write_files(classes / "infiniband_verbs" / uverbs,
                {{"ibdev", name}, {"dev", kDeviceNumbers}, {"abi_version", "1"}});
    add_device_file(root, uverbs);

    for (std::uint8_t number = 1; number <= usable_ports(adapter); ++number) {
      WrittenPort& port = ports_[{device, number}];
      port = {.directory = directory / "ports" / std::to_string(number),
              .files = port_files(fabric_.attributes({device, number}))};
      write_files(port.directory, port.files);
      counters_.create({device, number}, port.directory / "counters");
    }
  }
}

void Sysfs::set_interface(std::size_t node, const std::string& name) {
  if (std::exchange(interfaces_[node], name) == name) return;
  if (fs::exists(directory_ / std::to_string(node))) write_interface(node);
}

void Sysfs::write_interface(std::size_t node) const {
  if (!interfaces_.contains(node)) return;
  for (const auto& adapter :
       fs::directory_iterator(directory_ / std::to_string(node) / "sys/class/infiniband")) {
    fs::remove_all(adapter.path() / "device/net");
    fs::create_directories(adapter.path() / "device/net" / interfaces_.at(node));
  }
}

void Sysfs::update(fabric::PortId port) {
  const auto found = ports_.find(port);
  if (found == ports_.end()) return;
  WrittenPort& written = found->second;
  const Files current = port_files(fabric_.attributes(port));

  const auto replace = [&](const std::string& name) {
    if (written.files[name] == current.at(name)) return;
    const Path draft = directory_ / "draft";
    fs::remove(draft);
    write_file(draft, current.at(name));
    fs::rename(draft, written.directory / name);
    written.files[name] = current.at(name);
  };
  // Scripts wait for the state and then read the rest, so the state goes last.
  for (const auto& file : current) {
    if (file.first != "state") replace(file.first);
  }
  replace("state");
}

}  // namespace ibemu::switchd
