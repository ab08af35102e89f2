#include "ipc/control/messages/json.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "wire/text.h"

namespace ibemu::ipc {
namespace {

constexpr std::string_view kSubject = "the message ";
constexpr int kMaxDepth = 32;

// NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it.
bool is_deeper_than(const nlohmann::json& value, int depth) {
  if (depth < 0) return true;
  if (!value.is_structured()) return false;
  for (const nlohmann::json& inner : value) {
    if (is_deeper_than(inner, depth - 1)) return true;
  }
  return false;
}

}  // namespace

DecodeError::DecodeError(std::string_view field, std::string_view expected)
    : os::Error(EINVAL, std::string{kSubject} + "needs \"" + excerpt_of(field) + "\", as " +
                            std::string{expected}) {}

std::string_view DecodeError::predicate() const {
  return std::string_view{what()}.substr(kSubject.size());
}

JsonValue::JsonValue() : JsonValue(nlohmann::json()) {}
JsonValue::JsonValue(nlohmann::json json)
    : json_(std::make_unique<nlohmann::json>(std::move(json))) {}
JsonValue::JsonValue(const JsonValue& other) : JsonValue(*other.json_) {}
JsonValue::JsonValue(JsonValue&& other) noexcept = default;
JsonValue::~JsonValue() = default;

JsonValue& JsonValue::operator=(JsonValue other) noexcept {
  json_.swap(other.json_);
  return *this;
}

JsonValue JsonValue::boolean(bool value) { return JsonValue(nlohmann::json(value)); }
JsonValue JsonValue::whole_number(std::uint64_t value) { return JsonValue(nlohmann::json(value)); }
JsonValue JsonValue::real(double value) { return JsonValue(nlohmann::json(value)); }
JsonValue JsonValue::string(std::string_view value) { return JsonValue(nlohmann::json(value)); }
JsonValue JsonValue::list() { return JsonValue(nlohmann::json::array()); }
JsonValue JsonValue::object() { return JsonValue(nlohmann::json::object()); }

JsonValue JsonValue::integer(std::int64_t value) {
  // The parser makes the same distinction, so a value reads the same before and after it travels.
  return value >= 0 ? whole_number(static_cast<std::uint64_t>(value))
                    : JsonValue(nlohmann::json(value));
}

std::optional<JsonValue> JsonValue::parse_object(std::string_view text) {
  nlohmann::json json = nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/false);
  if (!json.is_object() || is_deeper_than(json, kMaxDepth)) return std::nullopt;
  return JsonValue(std::move(json));
}

void JsonValue::append(JsonValue item) { json_->push_back(std::move(*item.json_)); }

void JsonValue::set(std::string_view name, JsonValue member) {
  (*json_)[name] = std::move(*member.json_);
}

void JsonValue::merge(const JsonValue& other) { json_->update(*other.json_); }

std::string JsonValue::text(Style style) const {
  return json_->dump(style == Style::kOneLine ? -1 : 2, ' ', style == Style::kIndentedAscii,
                     nlohmann::json::error_handler_t::replace) +
         '\n';
}

std::string JsonValue::literal() const {
  std::string line = text();
  line.pop_back();
  return line;
}

JsonView JsonValue::view() const { return {json_.get(), {}}; }

bool JsonValue::operator==(const JsonValue& other) const { return *json_ == *other.json_; }

bool JsonView::is_null() const { return !is_absent() && json_->is_null(); }
bool JsonView::is_string() const { return !is_absent() && json_->is_string(); }
bool JsonView::is_number() const { return !is_absent() && json_->is_number(); }
bool JsonView::is_list() const { return !is_absent() && json_->is_array(); }

bool JsonView::boolean() const {
  require(!is_absent() && json_->is_boolean(), "true or false");
  return json_->get<bool>();
}

std::uint64_t JsonView::whole_number(std::uint64_t most) const {
  require(!is_absent() && json_->is_number_unsigned(), "a whole number");
  const auto number = json_->get<std::uint64_t>();
  if (number > most) refuse("at most " + std::to_string(most));
  return number;
}

std::int64_t JsonView::integer(std::int64_t least, std::int64_t most) const {
  require(!is_absent() && json_->is_number_integer(), "an integer");
  if (json_->is_number_unsigned())
    return static_cast<std::int64_t>(whole_number(static_cast<std::uint64_t>(most)));
  const auto number = json_->get<std::int64_t>();
  if (number < least) refuse("at least " + std::to_string(least));
  return number;
}

double JsonView::real() const {
  require(is_number(), "a number");
  return json_->get<double>();
}

const std::string& JsonView::string() const {
  require(is_string(), "a string");
  return json_->get_ref<const std::string&>();
}

std::vector<JsonView> JsonView::list() const {
  require(is_list(), "a list");
  std::vector<JsonView> items;
  items.reserve(json_->size());
  for (const nlohmann::json& item : *json_) items.emplace_back(&item, name_);
  return items;
}

std::vector<JsonView> JsonView::members() const {
  require(!is_absent() && json_->is_object(), "an object");
  std::vector<JsonView> members;
  for (const auto& [name, member] : json_->get_ref<const nlohmann::json::object_t&>())
    members.emplace_back(&member, name);
  return members;
}

JsonView JsonView::member(std::string_view name) const {
  require(!is_absent() && json_->is_object(), "an object");
  const auto found = json_->find(name);
  return {found != json_->end() ? &*found : nullptr, name};
}

JsonValue JsonView::copy() const {
  require(!is_absent(), "any value");
  return JsonValue(*json_);
}

void JsonView::refuse(std::string_view expected) const { throw DecodeError(name_, expected); }

void JsonView::require(bool holds, std::string_view expected) const {
  if (!holds) refuse(expected);
}

}  // namespace ibemu::ipc
