// The verbs API's enumerators, as ibemu spells them for users. Their values are part of that API's
// ABI, so its header is not needed. A value with no name gives "unknown".
#pragma once

#include <cstdint>
#include <string_view>

namespace ibemu::causes {

std::string_view wc_status_name(std::uint64_t status);
std::string_view event_name(std::uint64_t event);
std::string_view qp_state_name(std::uint64_t state);
std::string_view qp_type_name(std::uint64_t type);
std::string_view wr_opcode_name(std::uint64_t opcode);
/// These two name the lowest bit that is set.
std::string_view access_flag_name(std::uint64_t flags);
std::string_view qp_attribute_name(std::uint64_t mask);

}  // namespace ibemu::causes
