#include <nlohmann/json.hpp>

#include "switchd/control/commands/commands.h"
#include "switchd/control/commands/format.h"
#include "switchd/daemon.h"
#include "topology/text.h"

namespace ibemu::switchd::commands {
namespace {

using Inode = ipc::AdapterClient::Inode;

/// Bounds the memory that one process can make the daemon hold.
constexpr std::size_t kMaxHoldings = 1 << 20;

DeviceId find_adapter(const NodeSpec& node, const std::string& name) {
  for (std::size_t index = 0; index < node.adapters.size(); ++index) {
    if (adapter_name(index) == name) return node.adapters[index];
  }
  throw os::Error(ENXIO, "node " + quote(node.name) + " has no adapter " + quote(name));
}

void require_power(const fabric::Fabric& fabric, DeviceId adapter) {
  const fabric::Fault* fault = power_cut_of(fabric, adapter);
  if (fault == nullptr) return;
  throw os::Error(EIO, fault->spec.target + " is powered off (fault '" + fault->spec.name + "')");
}

Process& process_of(const Request& request) {
  Process* process = request.connection().process.get();
  if (process == nullptr || process->has_hung_up()) {
    throw os::Error(ENOTCONN, "this connection has no adapter; send \"attach\" first");
  }
  return *process;
}

template <typename T>
void hold(std::multiset<T>& holdings, const T& item) {
  if (holdings.size() == kMaxHoldings) throw os::Error(ENOMEM, "the process holds too many");
  holdings.insert(item);
}

template <typename T>
void let_go(std::multiset<T>& holdings, const T& item) {
  if (holdings.extract(item).empty()) throw os::Error(EINVAL, "the process does not hold that");
}

Lid mlid_of(const Request& request) {
  const Lid mlid{static_cast<std::uint16_t>(request.number("mlid", UINT16_MAX))};
  if (!mlid.is_multicast()) throw os::Error(EINVAL, "a multicast LID is from 0xc000 to 0xfffe");
  return mlid;
}

Inode inode_of(const Request& request) {
  return {.device = request.number("device"), .number = request.number("inode")};
}

/// On the node that `adapter` belongs to.
bool has_xrc_domain(Daemon& daemon, DeviceId adapter, Inode inode) {
  for (const DeviceId device : node_of(daemon.fabric().topology(), adapter)->adapters) {
    for (const Process* process : daemon.adapters()[device].processes()) {
      if (!process->has_hung_up() && process->holdings().xrc_domains.contains(inode)) return true;
    }
  }
  return false;
}

}  // namespace

void attach(Request& request) {
  Connection& connection = request.connection();
  if (connection.process) throw os::Error(EISCONN, "this connection has an adapter already");
  if (request.number("layout") != ipc::kAttachmentVersion) {
    throw os::Error(EPROTONOSUPPORT,
                    "the daemon is from another release of ibemu than the library; restart the "
                    "fabric with 'ibemu down' and 'ibemu up'");
  }
  const Topology& topology = request.daemon().fabric().topology();
  const DeviceId device = find_adapter(topology.nodes[request.node()], request.text("adapter"));
  const DeviceSpec& adapter = topology.devices[device];
  require_power(request.daemon().fabric(), device);

  connection.process = request.daemon().processes().attach(device, request.program(),
                                                           request.claim(Process::kDescriptors));
  request.reply({{"guid", hexadecimal(adapter.guid)},
                 {"system_guid", hexadecimal(adapter.system_guid)},
                 {"vendor_id", adapter.vendor_id},
                 {"part_id", adapter.part_id},
                 {"port_count", usable_ports(adapter)},
                 {"time_scale", topology.time_scale.value_or(1)},
                 {"is_paced", topology.time_scale.has_value()}},
                connection.process->take_descriptors());
}

void claim_qpn_block(Request& request) {
  Process& process = process_of(request);
  if (process.is_out_of_service()) throw os::Error(EIO, process.program()->failure_text());
  const Qpn first = request.daemon().adapters()[process.adapter()].claim_qpn_block(process);
  request.reply({{"first_qpn", first.value}});
}

void attach_multicast(Request& request) {
  hold(process_of(request).holdings().multicast_lids, mlid_of(request));
  request.reply();
}

void detach_multicast(Request& request) {
  let_go(process_of(request).holdings().multicast_lids, mlid_of(request));
  request.reply();
}

void open_xrc_domain(Request& request) {
  Process& process = process_of(request);
  const Inode inode = inode_of(request);
  const bool exists = has_xrc_domain(request.daemon(), process.adapter(), inode);
  // The errnos are those of Linux's ib_uverbs_open_xrcd().
  if (!exists && !request.flag("create")) throw os::Error(EAGAIN, "the file has no XRC domain");
  if (exists && request.flag("exclusive")) {
    throw os::Error(EINVAL, "the file has an XRC domain already");
  }
  hold(process.holdings().xrc_domains, inode);
  request.reply();
}

void close_xrc_domain(Request& request) {
  let_go(process_of(request).holdings().xrc_domains, inode_of(request));
  request.reply();
}

}  // namespace ibemu::switchd::commands
