// The placeholders in a catalogue's English. Each stands for one argument, and says both what type
// that has and how it is written, so that a line of the catalogue is all there is to a code.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace ibemu::causes {

enum class Format : std::uint8_t {
  // Quantities and identifiers, which differ from one instance of a failure to the next.
  kDecimal = 1,  ///< `{}`, which may be negative.
  kUnsigned,     ///< `{size}`, for all 64 bits.
  kHex,          ///< `{hex}` gives "0x1f".
  kPKey,         ///< `{pkey}` gives "0x001f".
  kByteCount,    ///< `{bytes}` gives "1 byte" or "2 bytes".
  kWrId,         ///< `{wr_id}` is decimal if it looks like a count, and else hexadecimal.
  kDuration,     ///< `{duration}` takes a Duration, and gives "1.5 ms".
  kGid,          ///< `{gid}` takes a Gid.
  kName,         ///< `{name}` takes the name of a device or a program, or an address.
  // Values that tell one kind of failure from another.
  kChoice,        ///< `{region|window}` takes the position of a word: a bool or an enumerator.
  kOpcode,        ///< `{opcode}` takes a wire::Opcode.
  kDropReason,    ///< `{drop_reason}` gives "no_route".
  kVerb,          ///< `{verb}` takes a VerbId.
  kErrno,         ///< `{errno}` gives "EINVAL".
  kWcStatus,      ///< `{wc_status}` gives "12 (IBV_WC_RETRY_EXC_ERR)".
  kEvent,         ///< `{event}` gives "IBV_EVENT_QP_FATAL".
  kQpState,       ///< `{qp_state}` gives "RTS".
  kQpType,        ///< `{qp_type}` gives "RC".
  kWrOpcode,      ///< `{wr_opcode}` gives "RDMA_WRITE".
  kAccessFlag,    ///< `{access_flag}` gives "IBV_ACCESS_REMOTE_READ".
  kQpAttributes,  ///< `{qp_attr_mask}` gives "IBV_QP_PORT, IBV_QP_QKEY".
  kText,          ///< `{text}` takes a text that ibemu did not write, such as a fault's name.
  // Other lines of a catalogue. An empty one is written as nothing.
  kCause,   ///< `{cause}` is the cause behind this one, in which code_of() looks for the root.
  kDetail,  ///< `{detail}` is any other part of the sentence.
  kList,    ///< `{list:, }` takes a span of details, and puts what follows the colon between them.
};

struct Placeholder {
  Format format = Format::kDecimal;
  std::string_view option;  ///< The words of a kChoice, or the separator of a kList.
};

/// Throws if `name`, which stood between braces, means nothing. In a catalogue that stops the
/// build.
constexpr Placeholder placeholder_named(std::string_view name) {
  using enum Format;
  constexpr std::string_view kListPrefix = "list:";
  constexpr auto kNames = std::to_array<std::pair<std::string_view, Format>>({
      {"", kDecimal},
      {"cause", kCause},
      {"detail", kDetail},
      {"hex", kHex},
      {"size", kUnsigned},
      {"pkey", kPKey},
      {"bytes", kByteCount},
      {"wr_id", kWrId},
      {"duration", kDuration},
      {"gid", kGid},
      {"name", kName},
      {"opcode", kOpcode},
      {"drop_reason", kDropReason},
      {"verb", kVerb},
      {"errno", kErrno},
      {"wc_status", kWcStatus},
      {"event", kEvent},
      {"qp_state", kQpState},
      {"qp_type", kQpType},
      {"wr_opcode", kWrOpcode},
      {"access_flag", kAccessFlag},
      {"qp_attr_mask", kQpAttributes},
      {"text", kText},
  });
  for (const auto& [known, format] : kNames) {
    if (name == known) return {format};
  }
  if (name.starts_with(kListPrefix)) return {kList, name.substr(kListPrefix.size())};
  if (name.find('|') != std::string_view::npos) return {kChoice, name};
  throw std::invalid_argument{"no such placeholder"};
}

/// The words up to the next placeholder, or up to the end if there is none.
struct Segment {
  std::string_view words;
  std::optional<Placeholder> placeholder;
};

/// Removes the first segment from `english`, and returns it.
constexpr Segment take_segment(std::string_view& english) {
  const std::size_t open = english.find('{');
  if (open == std::string_view::npos) return {std::exchange(english, {})};
  const std::size_t close = english.find('}', open);
  const Segment segment{english.substr(0, open),
                        placeholder_named(english.substr(open + 1, close - open - 1))};
  english.remove_prefix(close + 1);
  return segment;
}

}  // namespace ibemu::causes
