// The command that lists what faults and the built-in subnet manager have done lately.
#pragma once

#include <array>
#include <variant>

#include "ipc/control/messages/common.h"

namespace ibemu::ipc {

/// Says that a fault has come into force, or has been lifted.
struct FaultEvent {
  static constexpr std::string_view kTag = "fault";

  std::string name;
  std::string kind;
  std::string target;
  bool is_in_force = false;

  static void fields(auto& self, auto& field) {
    field("name", self.name);
    field("fault_kind", self.kind);
    field("target", self.target);
    field("in_force", self.is_in_force);
  }
};

/// Says that the subnet manager has finished a sweep.
struct SweepEvent {
  static constexpr std::string_view kTag = "sweep";
  enum class Outcome : std::uint8_t { kConfigured, kIncomplete, kLeftToAnother };

  Outcome outcome = Outcome::kConfigured;
  std::uint64_t smps = 0;
  std::uint64_t switches = 0;
  std::uint64_t adapters = 0;
  std::uint64_t rerouted_switches = 0;

  static void fields(auto& self, auto& field) {
    field("outcome", self.outcome);
    field("smps", self.smps);
    field("switches", self.switches);
    field("adapters", self.adapters);
    field("rerouted_switches", self.rerouted_switches);
  }
};
constexpr auto names_of(SweepEvent::Outcome /*tag*/) {
  return std::array{"configured", "incomplete", "left_to_another"};
}

struct TimelineEvent {
  std::uint64_t id = 0;
  Timestamp time;
  std::string message;  ///< Says the same as `detail`, for people.
  std::variant<FaultEvent, SweepEvent> detail;
  SiteTag site;

  static void fields(auto& self, auto& field) {
    field("id", self.id);
    field("time", self.time);
    field("message", self.message);
    field.one_of("kind", self.detail);
    field.optional("site", self.site);
  }
};

struct TimelineReply {
  std::vector<TimelineEvent> events;  ///< The oldest comes first.
  SiteList sites;

  static void fields(auto& self, auto& field) {
    field("events", self.events);
    field.unless_empty("sites", self.sites);
  }
};

struct TimelineRequest : WithoutFields {
  static constexpr std::string_view kCommand = "timeline";
  using Reply = TimelineReply;
};

}  // namespace ibemu::ipc
