#pragma once

#include <nlohmann/json.hpp>

#include "ipc/control/control.h"

namespace ibemu::switchd {

/// Parses a client's or another site's JSON. What is no JSON object is discarded, and so is what is
/// nested deeply, since copying or printing a value recurses as deep as it goes.
inline ipc::Json parse_message(std::string_view text) {
  constexpr int kMaxDepth = 32;
  bool is_too_deep = false;
  const auto keeps = [&](int depth, ipc::Json::parse_event_t /*event*/, ipc::Json& /*value*/) {
    is_too_deep = is_too_deep || depth > kMaxDepth;
    return !is_too_deep;
  };
  ipc::Json message = ipc::Json::parse(text, keeps, /*allow_exceptions=*/false);
  if (is_too_deep || !message.is_object()) return ipc::Json::value_t::discarded;
  return message;
}

}  // namespace ibemu::switchd
