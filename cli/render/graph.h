#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace ibemu::cli {

/// A fabric in Graphviz's DOT language, from the daemon's replies to `wiring`, `ports` and `route`.
/// The last may be null.
std::string graph_of(const nlohmann::json& wiring, const nlohmann::json& ports,
                     const nlohmann::json& route);

}  // namespace ibemu::cli
