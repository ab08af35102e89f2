// What makes a struct a message, and how to convert one to and from JSON.
//
// A message lists its fields once, in a function that serves for writing and for reading:
//
//   static void fields(auto& self, auto& field) {
//     field("name", self.name);           // Is always there. An empty std::optional is null.
//     field.optional("run", self.run);    // May be absent, which leaves the member's default. An
//                                         // empty std::optional is left out, and null is refused.
//     field.unless_empty("sites", self.sites);   // A container that is left out when it is empty.
//     field.at_most("ranks", self.ranks, 16384);  // A whole number with a bound of its own.
//     field.include(self.program);        // The fields of another message, at this level.
//     field.one_of("kind", self.detail);  // The same for a std::variant of messages. The field
//                                         // "kind" holds the kTag of the one that it is.
//     field.table("columns", "rows", self.rows);  // Messages as lists, with the names given once.
//   }
//
// Fields are read in that order, so the first that is wrong is the one that is reported. Fields
// that are not listed are ignored. codec.h says which types a member may have.
#pragma once

#include <concepts>
#include <cstddef>
#include <string_view>

#include "ipc/control/messages/json.h"

namespace ibemu::ipc {

/// A request names its command in kCommand, and the message that answers it in Reply.
template <typename T>
concept ControlRequest = requires {
  { T::kCommand } -> std::convertible_to<std::string_view>;
  typename T::Reply;
};

/// Converts one type of message. The functions are defined in codec.h, which only a file that
/// instantiates them includes. Add a new message of this folder to messages.def.
template <typename Message>
struct Codec {
  static JsonValue encode(const Message& message);
  static Message decode(JsonView json);
};

template <typename Message>
JsonValue encode(const Message& message) {
  return Codec<Message>::encode(message);
}

/// Throws a DecodeError unless `json` is such a message.
template <typename Message>
Message decode(const JsonValue& json) {
  return Codec<Message>::decode(json.view());
}

/// An enum travels as a word. Declare `names_of(Enum)` beside it, which returns an array with the
/// name of each enumerator from 0 up.
template <typename T>
concept NamedEnum = requires(T value) { names_of(value); };

template <NamedEnum Enum>
constexpr std::string_view name_of(Enum value) {
  return names_of(value).at(static_cast<std::size_t>(value));
}

}  // namespace ibemu::ipc
