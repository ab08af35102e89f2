#include "ipc/control/messages/envelope.h"

#include <system_error>

#include "ipc/control/messages/codec.h"

namespace ibemu::ipc {
namespace {

/// The fields that the envelope adds to a reply.
struct Outcome {
  bool is_ok = false;
  int number = EPROTO;
  std::string reason = "the daemon gave no reason";

  static void fields(auto& self, auto& field) {
    field.optional("ok", self.is_ok);
    field.optional("errno", self.number);
    field.optional("error", self.reason);
  }
};

Outcome outcome_of(const JsonValue& reply) try {
  return decode<Outcome>(reply);
} catch (const DecodeError&) {
  return {};
}

}  // namespace

RequestEnvelope::RequestEnvelope(std::string_view command, JsonValue arguments)
    : json_(std::move(arguments)) {
  json_.set(kVersionField, JsonValue::whole_number(kControlVersion));
  json_.set(kCommandField, JsonValue::string(command));
}

RequestEnvelope RequestEnvelope::parse(std::string_view line) {
  std::optional<JsonValue> json = JsonValue::parse_object(line);
  if (!json) throw os::Error(EBADMSG, "a request is a JSON object on one line");
  return from_json(std::move(*json));
}

RequestEnvelope RequestEnvelope::from_json(JsonValue json) try {
  const std::uint64_t version = json.view().member(kVersionField).whole_number();
  if (version != kControlVersion) {
    throw os::Error(EPROTONOSUPPORT,
                    "the daemon speaks version " + std::to_string(kControlVersion) +
                        " of the control protocol, not " + std::to_string(version) +
                        "; restart the fabric with the same ibemu as its clients");
  }
  RequestEnvelope request;
  request.json_ = std::move(json);
  return request;
} catch (const DecodeError& error) {
  refuse(error);
}

std::string RequestEnvelope::command() const try {
  return json_.view().member(kCommandField).string();
} catch (const DecodeError& error) {
  refuse(error);
}

void RequestEnvelope::refuse(const DecodeError& error) {
  throw os::Error(EINVAL, "the request " + std::string{error.predicate()});
}

ReplyEnvelope ReplyEnvelope::success(JsonValue fields) {
  fields.set("ok", JsonValue::boolean(true));
  return from_json(std::move(fields));
}

ReplyEnvelope ReplyEnvelope::refusal(const std::exception& reason) {
  const auto* system = dynamic_cast<const std::system_error*>(&reason);
  return from_json(encode(Outcome{.number = system != nullptr ? system->code().value() : EINVAL,
                                  .reason = reason.what()}));
}

std::optional<ReplyEnvelope> ReplyEnvelope::parse(std::string_view line) {
  std::optional<JsonValue> json = JsonValue::parse_object(line);
  if (!json) return std::nullopt;
  return from_json(std::move(*json));
}

ReplyEnvelope ReplyEnvelope::from_json(JsonValue json) {
  ReplyEnvelope reply;
  reply.json_ = std::move(json);
  return reply;
}

bool ReplyEnvelope::is_refusal() const { return !outcome_of(json_).is_ok; }

void ReplyEnvelope::throw_if_refusal() const {
  if (const Outcome outcome = outcome_of(json_); !outcome.is_ok)
    throw os::Error(outcome.number, outcome.reason);
}

}  // namespace ibemu::ipc
