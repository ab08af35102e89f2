// YAML values that know their line, and refuse in plain words to be what they are not.
#pragma once

#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "topology/files/draft.h"
#include "topology/text.h"

namespace YAML {
class Node;
}

namespace ibemu {

class YamlMap;

/// Its methods throw LineError.
class YamlValue {
 public:
  static YamlValue load(const std::string& text);

  LineNumber line() const { return line_; }
  bool is_map() const;
  bool is_list() const;

  std::string text() const;
  /// Lower case, with '-' for '_': keywords may be typed either way.
  std::string keyword() const;
  /// The index of its keyword in `choices`.
  std::size_t choice(std::initializer_list<std::string_view> choices) const;
  std::uint64_t number(std::uint64_t least, std::uint64_t most) const;
  bool boolean() const;

  /// A number times its unit's factor. `range` puts the bounds in words.
  double quantity(std::initializer_list<Unit> units, double least, double most,
                  std::string_view range) const;

  /// One value is as good as a list of one.
  std::vector<YamlValue> list() const;
  /// Refuses any key that is not in `keys`, or that is repeated.
  YamlMap map(std::span<const std::string_view> keys) const;
  YamlMap map(std::initializer_list<std::string_view> keys) const;
  /// The same, for the root of a file, which must say `version: 1`.
  YamlMap versioned_map(std::initializer_list<std::string_view> keys) const;
  /// Looks one key up, whatever the others are.
  std::optional<YamlValue> peek(std::string_view key) const;

  /// Throws "'KEY' needs EXPECTED", with what it has instead.
  [[noreturn]] void refuse(std::string_view expected) const;

 private:
  YamlValue(const YAML::Node& node, std::string key, LineNumber line);

  std::shared_ptr<const YAML::Node> node_;
  std::string key_;
  LineNumber line_;
};

class YamlMap {
 public:
  explicit YamlMap(LineNumber line) : line_(line) {}

  const YamlValue* find(std::string_view key) const;
  const YamlValue& at(std::string_view key) const;
  /// Empty if the key is absent.
  std::vector<YamlValue> list(std::string_view key) const;

 private:
  friend class YamlValue;

  std::map<std::string, YamlValue, std::less<>> values_;
  LineNumber line_;
};

}  // namespace ibemu
