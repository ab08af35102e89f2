// The lines of the catalogues, as constants that make a Cause.
//
// A catalogue is a .def file, which its header and catalogue.cpp each read once. It has two kinds
// of line, whose English holds the placeholders of placeholder.h:
//
//   IBEMU_CAUSE(kCqFull, "cq_full", "the CQ of {} entries is full")
//   IBEMU_PHRASE(kInSgList, "in sg_list[{}], {cause}")
//
// A cause can be the root of a failure, and has a code that users' tests rely on, so a released
// code never changes. A phrase has none: it tells what the program saw, leads to another cause, or
// is a part of a sentence. The example is used as `causes::kInSgList(2, causes::kCqFull(size))`.
#pragma once

#include <concepts>
#include <span>
#include <type_traits>
#include <utility>

#include "wire/causes/cause.h"
#include "wire/causes/placeholder.h"
#include "wire/opcode.h"
#include "wire/time.h"
#include "wire/types.h"
#include "wire/verb.h"

namespace ibemu::causes {

/// FNV-1a. catalogue.cpp does not compile if two lines collide.
constexpr LineId id_of(std::string_view enumerator) {
  std::uint32_t hash = 0x811C9DC5;
  for (const char letter : enumerator)
    hash = (hash ^ static_cast<std::uint8_t>(letter)) * 0x1000193;
  return LineId{hash};
}

/// The formats of a line's arguments, in a form that a template can take.
struct Signature {
  std::array<Format, 10> formats{};
  std::size_t size = 0;
};

constexpr Signature signature_of(std::string_view english) {
  Signature signature;
  while (const auto placeholder = take_segment(english).placeholder)
    signature.formats.at(signature.size++) = placeholder->format;
  return signature;
}

/// Takes an integer, an enumerator, or an identifier such as a Lid or a Psn.
template <typename Number>
constexpr std::uint64_t number_of(Number number) {
  if constexpr (std::is_integral_v<Number> || std::is_enum_v<Number>) {
    return static_cast<std::uint64_t>(number);
  } else if constexpr (requires { number.value(); }) {
    return number.value();
  } else {
    return number.value;
  }
}

/// An argument of the wrong type for its placeholder does not compile.
template <Format Kind, typename Argument>
void put_argument(Encoder& encoder, const Argument& argument) {
  using enum Format;
  if constexpr (Kind == kText || Kind == kName) {
    encoder.put_text(argument);
  } else if constexpr (Kind == kCause || Kind == kDetail) {
    encoder.put_cause(argument);
  } else if constexpr (Kind == kList) {
    const std::span<const Cause> items{argument};
    encoder.put_number(items.size());
    for (const Cause& item : items) encoder.put_cause(item);
  } else if constexpr (Kind == kGid) {
    encoder.put_number(argument.prefix);
    encoder.put_number(argument.guid.value);
  } else if constexpr (Kind == kDuration) {
    encoder.put_number(Duration{argument}.count());
  } else if constexpr (Kind == kVerb) {
    static_assert(std::same_as<Argument, VerbId>);
    encoder.put_number(argument.index);
  } else {
    static_assert((Kind == kOpcode) == std::same_as<Argument, wire::Opcode>);
    encoder.put_number(number_of(argument));
  }
}

/// One line of a catalogue. Calling it makes a Cause, and one with no arguments converts to that.
template <Signature Arguments>
struct Line {
  LineId id;

  template <typename... Values>
    requires(sizeof...(Values) == Arguments.size)
  [[gnu::cold, gnu::noinline]] Cause operator()(const Values&... values) const {
    Encoder encoder{id};
    [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      (put_argument<Arguments.formats[Index]>(encoder, values), ...);
    }(std::index_sequence_for<Values...>{});
    return encoder.finish();
  }

  operator Cause() const
    requires(Arguments.size == 0)
  {
    return (*this)();
  }
};

/// A line with no arguments. It fits a register, so a check can take one and make the Cause only if
/// it fails.
using PlainLine = Line<Signature{}>;

}  // namespace ibemu::causes

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is the name that is declared.
#define IBEMU_PHRASE(enumerator, english) \
  inline constexpr Line<signature_of(english)> enumerator{id_of(#enumerator)};
// NOLINTEND(bugprone-macro-parentheses)
#define IBEMU_CAUSE(enumerator, code, english) IBEMU_PHRASE(enumerator, english)
