// The tables of `ibemu status`, each from a reply of the control protocol.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "cli/render/table.h"

namespace ibemu::cli {

/// A string without its quotes, and "-" for null.
std::string text_of(const nlohmann::json& value);

// From the reply to `status`:
Table port_table(const nlohmann::json& status);
/// Of the devices whose description says more than their name.
Table description_table(const nlohmann::json& status);
Table trunk_table(const nlohmann::json& status);
Table drop_table(const nlohmann::json& status);
Table process_table(const nlohmann::json& status);

// From the lists in the replies to `queue_pairs` and `credits`:
Table queue_pair_table(const nlohmann::json& processes);
Table credit_table(const nlohmann::json& lanes);

}  // namespace ibemu::cli
