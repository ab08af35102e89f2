#include "switchd/control/command_table.h"

#include "ipc/control/messages/codec.h"
#include "topology/text.h"

namespace ibemu::switchd {
namespace {

/// A control request that the site which was asked passes on to the others.
struct PassedOnRequest {
  static constexpr std::string_view kTopic = "command";
  using Answer = PassedOnReply;

  ipc::RequestEnvelope request;

  static void fields(auto& self, auto& field) { field("request", self.request); }
};

}  // namespace

CommandTable::CommandTable(const Topology& topology, sites::Site* site, Forwarder& forwarder)
    : topology_(topology), site_(site), forwarder_(forwarder) {
  if (site_ == nullptr) return;
  site_->queries().answer_with<PassedOnRequest>([this](const PassedOnRequest& question) {
    return PassedOnReply{answer_other_site(question.request)};
  });
}

const CommandTable::Command& CommandTable::find(std::string_view name) const {
  std::vector<std::string_view> names;
  for (const Command& command : commands_) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  throw os::Error(ENOSYS, "unknown command " + quote(name) + "; " + suggest(name, names));
}

std::optional<ipc::ReplyEnvelope> CommandTable::run(const ipc::RequestEnvelope& request,
                                                    Call& call) const {
  return find(request.command()).run(request, call);
}

ipc::ReplyEnvelope CommandTable::answer_other_site(const ipc::RequestEnvelope& request) const try {
  const Command& command = find(request.command());
  if (!command.answer) throw os::Error(EPERM, "that command is not for other sites to give");
  return command.answer(request);
} catch (const std::exception& failure) {
  return ipc::ReplyEnvelope::refusal(failure);
}

std::optional<CommandTable::Replies> CommandTable::ask_other_sites(
    const ipc::RequestEnvelope& request, Call& call) const {
  if (site_ == nullptr) return Replies{};
  auto& query = call.client().query;
  if (!query) query = site_->queries().ask(PassedOnRequest{request});
  const bool is_ready = query->is_complete() && forwarder_.has_explained_all();
  if (!is_ready && call.waited() < kLongestWaitForSites) return std::nullopt;
  return std::exchange(query, std::nullopt)->answers();
}

}  // namespace ibemu::switchd
