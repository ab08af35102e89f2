#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "switchd/control/call.h"
#include "switchd/control/shares.h"
#include "switchd/forwarding/forwarder.h"
#include "switchd/sites/site.h"

namespace ibemu::switchd {

/// A request waits no longer than this for other sites, whatever their trunks' timeout.
inline constexpr Duration kLongestWaitForSites = std::chrono::seconds{5};

/// Finds the command that a request names, decodes its arguments, and encodes its reply. For a
/// command that concerns all sites, it also gathers their shares.
///
/// Commands are called between two turns of forwarding, on the daemon's one thread. They may call
/// the fabric and run turns themselves, but must not block. A command throws to refuse.
class CommandTable {
 public:
  /// `site` is null if the daemon runs the whole fabric.
  CommandTable(const Topology& topology, sites::Site* site, Forwarder& forwarder);
  CommandTable(const CommandTable&) = delete;

  /// Adds a command that this daemon answers alone. `handle(request, call)` returns the reply. To
  /// wait, it returns an empty std::optional, and is then called again shortly.
  template <ipc::ControlRequest Request>
  void add(auto handle) {
    const auto run = [handle](const ipc::RequestEnvelope& envelope, Call& call) -> MaybeReply {
      const std::optional<typename Request::Reply> reply = handle(envelope.as<Request>(), call);
      return reply ? MaybeReply{ipc::ReplyEnvelope::of(*reply)} : std::nullopt;
    };
    commands_.push_back({Request::kCommand, run});
  }

  /// Adds a command that concerns all sites. Each calls `share(request)`, and the one that was
  /// asked makes the reply with `merge(request, shares)`. In a fabric without sites, a share that
  /// has the reply's type is the reply, and any other is merged alone.
  template <ipc::ControlRequest Request>
  void add_for_all_sites(auto share, auto merge) {
    using Share = decltype(share(Request{}));
    const auto run = [this, share, merge](const ipc::RequestEnvelope& envelope,
                                          Call& call) -> MaybeReply {
      const auto request = envelope.as<Request>();
      if constexpr (std::is_same_v<Share, typename Request::Reply>) {
        if (site_ == nullptr) return ipc::ReplyEnvelope::of(share(request));
      }
      const std::optional<Replies> others = ask_other_sites(envelope, call);
      if (!others) return std::nullopt;
      return ipc::ReplyEnvelope::of(
          merge(request, gather<Share>(*others, [&] { return share(request); })));
    };
    const auto answer = [share](const ipc::RequestEnvelope& envelope) {
      return ipc::ReplyEnvelope::of(share(envelope.as<Request>()));
    };
    commands_.push_back({Request::kCommand, run, answer});
  }

  /// Returns nothing if the request has to wait. Throws to refuse it.
  std::optional<ipc::ReplyEnvelope> run(const ipc::RequestEnvelope& request, Call& call) const;

 private:
  using MaybeReply = std::optional<ipc::ReplyEnvelope>;
  using Replies = std::map<std::string, PassedOnReply>;  ///< The key is the site's name.

  struct Command {
    std::string_view name;
    std::function<MaybeReply(const ipc::RequestEnvelope&, Call&)> run;
    /// This gives the site's share to another. It is empty unless the command concerns all sites.
    std::function<ipc::ReplyEnvelope(const ipc::RequestEnvelope&)> answer;
  };

  const Command& find(std::string_view name) const;
  ipc::ReplyEnvelope answer_other_site(const ipc::RequestEnvelope& request) const;
  /// Returns nothing while the request has to wait.
  std::optional<Replies> ask_other_sites(const ipc::RequestEnvelope& request, Call& call) const;

  template <typename Share>
  Shares<Share> gather(const Replies& others, const auto& own_share) const {
    Shares<Share> shares;
    if (site_ == nullptr) {
      shares.add("", /*is_own=*/true, own_share);
      return shares;
    }
    for (const SiteSpec& site : topology_.site_plan.sites) {
      if (site.name == site_->name()) {
        shares.add(site.name, /*is_own=*/true, own_share);
      } else if (const auto found = others.find(site.name); found != others.end()) {
        shares.add(site.name, /*is_own=*/false, [&] { return found->second.reply.as<Share>(); });
      } else {
        shares.add_unreachable(site.name);
      }
    }
    return shares;
  }

  const Topology& topology_;
  sites::Site* site_;
  Forwarder& forwarder_;
  std::vector<Command> commands_;
};

}  // namespace ibemu::switchd
