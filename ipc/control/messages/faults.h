// The commands that add, list and remove faults. docs/faults.md has the kinds and their options.
#pragma once

#include <array>
#include <functional>
#include <map>

#include "ipc/control/messages/common.h"

namespace ibemu::ipc {

/// Holds a fault's options as text, by their names without dashes. A request may also give a value
/// as a number or a list, which is read as text with commas between the items.
using FaultOptions = std::map<std::string, std::string, std::less<>>;

struct FaultStatus {
  enum class State : std::uint8_t { kWaiting, kActive, kEnded };

  std::string name;
  std::string kind;
  std::string target;
  FaultOptions options;
  State state = State::kWaiting;
  std::uint64_t fired = 0;
  SiteTag site;

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("kind", self.kind);
    field("target", self.target);
    field("options", self.options);
    field("state", self.state);
    field("fired", self.fired);
    field.optional("site", self.site);
  }
};
constexpr auto names_of(FaultStatus::State /*tag*/) {
  return std::array{"waiting", "active", "ended"};
}

struct FaultAddReply {
  FaultStatus fault;

  static void fields(auto& self, auto& field) { field("fault", self.fault); }
};

struct FaultAddRequest {
  static constexpr std::string_view kCommand = "fault_add";
  using Reply = FaultAddReply;
  /// Unknown arguments are refused, with this advice. If a misplaced option were ignored, the fault
  /// would affect far more than was meant.
  static constexpr std::string_view kAdviceOnUnknownArgument =
      "a fault's options go inside \"options\"";

  std::string kind;
  std::string target;
  FaultOptions options;

  static void fields(auto& self, auto& field) {
    field("kind", self.kind);
    field.optional("target", self.target);
    field.optional("options", self.options);
  }
};

struct FaultListReply {
  std::vector<FaultStatus> faults;  ///< The oldest comes first.
  std::uint64_t seed = 0;
  SiteList sites;

  static void fields(auto& self, auto& field) {
    field("faults", self.faults);
    field("seed", self.seed);
    field.unless_empty("sites", self.sites);
  }
};

struct FaultListRequest : WithoutFields {
  static constexpr std::string_view kCommand = "fault_list";
  using Reply = FaultListReply;
};

struct FaultRemoveRequest {
  static constexpr std::string_view kCommand = "fault_remove";
  using Reply = EmptyReply;

  std::string name;

  static void fields(auto& self, auto& field) { field("name", self.name); }
};

struct FaultClearReply {
  SiteList sites;

  static void fields(auto& self, auto& field) { field.unless_empty("sites", self.sites); }
};

struct FaultClearRequest : WithoutFields {
  static constexpr std::string_view kCommand = "fault_clear";
  using Reply = FaultClearReply;
};

}  // namespace ibemu::ipc
