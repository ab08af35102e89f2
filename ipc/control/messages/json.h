// JSON values behind a small interface. Only json.cpp includes the JSON library, whose header adds
// seconds to the compilation of every file that sees it.
#pragma once

#include <cstdint>
#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/error.h"

namespace ibemu::ipc {

/// Says that a message lacks a field, or has one of the wrong type or range. Its errno is EINVAL.
class DecodeError : public os::Error {
 public:
  /// `expected` completes the sentence "... needs FIELD, as", for example with "a string".
  DecodeError(std::string_view field, std::string_view expected);

  /// Returns the complaint without its subject, such as: needs "node", as a string.
  std::string_view predicate() const;
};

class JsonView;

/// A JSON value that owns its content. It starts as null. One that has been moved from may only be
/// assigned to or destroyed. It is a value, and has no lock.
class JsonValue {
 public:
  /// How text() lays a value out. In each style, bytes that are not UTF-8 are replaced.
  enum class Style : std::uint8_t {
    kOneLine,
    kIndented,
    kIndentedAscii,  ///< For terminals, since JSON need not escape all their control characters.
  };

  JsonValue();
  explicit JsonValue(nlohmann::json json);
  JsonValue(const JsonValue& other);
  JsonValue(JsonValue&& other) noexcept;
  JsonValue& operator=(JsonValue other) noexcept;
  ~JsonValue();

  static JsonValue boolean(bool value);
  static JsonValue whole_number(std::uint64_t value);
  static JsonValue integer(std::int64_t value);
  static JsonValue real(double value);
  static JsonValue string(std::string_view value);
  static JsonValue list();
  static JsonValue object();

  /// Returns nothing unless `text` is a JSON object. Deep nesting is refused too, since copying or
  /// printing a value recurses as deep as it goes.
  static std::optional<JsonValue> parse_object(std::string_view text);

  /// Adds an item to a list.
  void append(JsonValue item);
  /// Adds or replaces a member of an object.
  void set(std::string_view name, JsonValue member);
  /// Adds or replaces the members of another object.
  void merge(const JsonValue& other);

  /// Returns the text, in which members are sorted by name, with a newline at its end.
  std::string text(Style style = Style::kOneLine) const;
  /// Returns the text on one line, with no newline.
  std::string literal() const;
  /// Returns a view of the whole value.
  JsonView view() const;

  bool operator==(const JsonValue& other) const;

 private:
  std::unique_ptr<nlohmann::json> json_;
};

/// Reads a part of a JsonValue, which must outlive the view. A view knows the name of the field
/// that it is in, and may stand for a field that is absent. Each accessor that names a type throws
/// a DecodeError for that field unless the value is there and has the type.
class JsonView {
 public:
  JsonView(const nlohmann::json* json, std::string_view name) : json_(json), name_(name) {}

  std::string_view name() const { return name_; }
  bool is_absent() const { return json_ == nullptr; }
  bool is_null() const;
  bool is_string() const;
  bool is_number() const;
  bool is_list() const;

  bool boolean() const;
  std::uint64_t whole_number(std::uint64_t most = UINT64_MAX) const;
  std::int64_t integer(std::int64_t least, std::int64_t most) const;
  double real() const;
  const std::string& string() const;
  std::vector<JsonView> list() const;
  /// Returns the members of an object, each under its own name.
  std::vector<JsonView> members() const;
  /// Returns a member of an object, which may be absent. `name` must outlive the result.
  JsonView member(std::string_view name) const;
  JsonValue copy() const;

  /// Throws the DecodeError for this field.
  [[noreturn]] void refuse(std::string_view expected) const;

 private:
  void require(bool holds, std::string_view expected) const;

  const nlohmann::json* json_;
  std::string_view name_;
};

}  // namespace ibemu::ipc
