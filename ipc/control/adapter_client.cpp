#include "ipc/control/adapter_client.h"

#include <fcntl.h>

#include <nlohmann/json.hpp>

#include "ipc/control/control.h"
#include "os/shared_memory.h"

namespace ibemu::ipc {
namespace {

Guid guid_of(const Json& text) { return Guid{std::stoull(text.get<std::string>(), nullptr, 16)}; }

AdapterIdentity identity_of(const Json& reply) {
  try {
    return {.guid = guid_of(reply.at("guid")),
            .system_guid = guid_of(reply.at("system_guid")),
            .vendor_id = reply.at("vendor_id"),
            .part_id = reply.at("part_id"),
            .port_count = reply.at("port_count"),
            .time_scale = reply.at("time_scale"),
            .is_paced = reply.at("is_paced")};
  } catch (const std::exception& failure) {
    throw os::Error(EPROTO, std::string("the daemon's reply makes no sense: ") + failure.what());
  }
}

Json arguments_of(AdapterClient::Inode inode) {
  return {{"device", inode.device}, {"inode", inode.number}};
}

}  // namespace

struct AdapterClient::State {
  ControlClient control;
  AdapterIdentity identity;
  os::Mapping memory;
  os::Mapping presence;
  Doorbell doorbell;
  Doorbell knocker;
  os::FileDescriptor offers;
};

AdapterClient::AdapterClient(std::string_view device) {
  ControlClient control{FabricDirectory{}};
  os::Descriptors descriptors;
  Json arguments = introduction();
  arguments.update({{"adapter", device}, {"layout", kAttachmentVersion}});
  const Json reply = control.call("attach", std::move(arguments), &descriptors);
  if (descriptors.size() != kAttachmentDescriptors)
    throw os::Error(EMFILE, "too many open files to attach to the fabric");
  state_ = std::make_unique<State>(
      State{.control = std::move(control),
            .identity = identity_of(reply),
            .memory = os::Mapping{descriptors[kAttachmentMemory], sizeof(Attachment)},
            .presence = os::Mapping{descriptors[kPresenceMemory], sizeof(Presence)},
            .doorbell = Doorbell{std::move(descriptors[kDoorbell])},
            .knocker = Doorbell{std::move(descriptors[kKnocker])},
            .offers = std::move(descriptors[kOffers])});
}

AdapterClient::~AdapterClient() = default;

const AdapterIdentity& AdapterClient::identity() const { return state_->identity; }
Attachment& AdapterClient::attachment() const { return state_->memory.as<Attachment>(); }
const Doorbell& AdapterClient::doorbell() const { return state_->doorbell; }
Presence& AdapterClient::presence() const { return state_->presence.as<Presence>(); }
const Doorbell& AdapterClient::knocker() const { return state_->knocker; }
int AdapterClient::offers() const { return state_->offers.get(); }

Qpn AdapterClient::claim_qpn_block() {
  return Qpn{state_->control.call("claim_qpn_block").at("first_qpn")};
}

void AdapterClient::attach_multicast(Lid mlid) {
  state_->control.call("attach_multicast", {{"mlid", mlid.value}});
}

void AdapterClient::detach_multicast(Lid mlid) {
  state_->control.call("detach_multicast", {{"mlid", mlid.value}});
}

void AdapterClient::open_xrc_domain(Inode inode, int flags) {
  Json arguments = arguments_of(inode);
  arguments["create"] = (flags & O_CREAT) != 0;
  arguments["exclusive"] = (flags & O_EXCL) != 0;
  state_->control.call("open_xrc_domain", std::move(arguments));
}

void AdapterClient::close_xrc_domain(Inode inode) {
  state_->control.call("close_xrc_domain", arguments_of(inode));
}

void AdapterClient::abandon() {
  ::close(state_->control.fd());
  ::close(state_->doorbell.fd());
  ::close(state_->knocker.fd());
  ::close(state_->offers.get());
}

}  // namespace ibemu::ipc
