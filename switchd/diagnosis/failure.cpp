#include "switchd/diagnosis/failure.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace ibemu::switchd::diagnosis {
namespace {

using ipc::Json;

constexpr std::array kKindNames{"completion", "event", "flush",  "refusal",   "misuse",
                                "drop",       "stall", "credit", "connection"};

/// Such as "node2:1 QP 0x100 (ib_write_bw, pid 4711)".
std::string name_of(const Party& party) {
  std::string text = party.port.empty() ? party.node : party.port;
  if (text.empty() && party.lid != Lid{}) {
    text = party.lid.is_multicast() ? fmt::format("multicast LID {:#x}", party.lid.value)
                                    : fmt::format("LID {}", party.lid.value);
  }
  if (text.empty()) return text;
  if (party.qp != Qpn{} && party.qp != kMulticastQpn)
    text += fmt::format(" QP {:#x}", party.qp.value);
  return party.program ? fmt::format("{} ({})", text, switchd::name_of(*party.program)) : text;
}

Json describe(const Party& party) {
  if (party.node.empty() && party.lid == Lid{}) return nullptr;
  const auto if_known = [](const auto& value) {
    return value == std::decay_t<decltype(value)>{} ? Json{} : Json(value);
  };
  return {{"node", if_known(party.node)},
          {"port", if_known(party.port)},
          {"lid", if_known(party.lid.value)},
          {"qp", if_known(party.qp.value)},
          {"pid", if_known(party.program ? party.program->pid : 0)},
          {"program", if_known(party.program ? party.program->name : "")}};
}

double seconds_of(Failure::Time time) {
  return std::chrono::duration<double>{time.time_since_epoch()}.count();
}

}  // namespace

bool Failure::concerns(std::string_view run) const {
  return run.empty() || (local.program && local.program->is_under(run)) ||
         (peer.program && peer.program->is_under(run));
}

Json describe(const Failure& failure) {
  std::string where = name_of(failure.local);
  if (const std::string peer = name_of(failure.peer); !peer.empty()) where += " -> " + peer;
  const std::string message =
      fmt::format("{}{}{}: {}", where, where.empty() ? "" : ": ", failure.what, failure.cause);
  return {{"id", failure.id},
          {"kind", kKindNames.at(static_cast<std::size_t>(failure.kind))},
          {"time", seconds_of(failure.time)},
          {"last_time", seconds_of(failure.last_time)},
          {"count", failure.count},
          {"local", describe(failure.local)},
          {"peer", describe(failure.peer)},
          {"where", where},
          {"what", failure.what},
          {"cause", failure.cause},
          {"message", message},
          {"status", failure.status ? Json(*failure.status) : Json{}},
          {"caused_by", failure.caused_by ? Json(*failure.caused_by) : Json{}},
          {"intended", failure.is_intended}};
}

}  // namespace ibemu::switchd::diagnosis
