// Requests and replies of any command, as they cross a socket. A program holds one only until it
// knows which struct to decode, or while it passes the message on unread.
#pragma once

#include <cstddef>
#include <exception>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "ipc/control/messages/json.h"
#include "ipc/control/messages/message.h"

namespace ibemu::ipc {

inline constexpr std::uint64_t kControlVersion = 1;
/// A client is cut off if more bytes than this of its requests await an answer.
inline constexpr std::size_t kMaxRequestSize = std::size_t{64} * 1024;

/// A request's arguments, with the protocol's version and the command's name. It is a value, and
/// does no I/O.
class RequestEnvelope {
 public:
  RequestEnvelope() = default;
  template <ControlRequest Request>
  explicit RequestEnvelope(const Request& request)
      : RequestEnvelope(Request::kCommand, encode(request)) {}
  /// `arguments` must be an object.
  RequestEnvelope(std::string_view command, JsonValue arguments);

  /// Both throw the os::Error with which to refuse what is no request in our version.
  static RequestEnvelope parse(std::string_view line);
  static RequestEnvelope from_json(JsonValue json);

  /// Throws an os::Error with EINVAL if the request names no command.
  std::string command() const;

  /// Decodes the arguments. Throws an os::Error with EINVAL that names the first that is wrong.
  template <ControlRequest Request>
  Request as() const try {
    return decode<Request>(json_);
  } catch (const DecodeError& error) {
    refuse(error);
  }

  const JsonValue& json() const { return json_; }
  /// Returns the text to send, with its newline.
  std::string line() const { return json_.text(); }

 private:
  [[noreturn]] static void refuse(const DecodeError& error);

  JsonValue json_;
};

/// A reply of any type, or a refusal, which is an errno and a line for the user. It is a value, and
/// does no I/O.
class ReplyEnvelope {
 public:
  ReplyEnvelope() = default;

  template <typename Reply>
  static ReplyEnvelope of(const Reply& reply) {
    return success(encode(reply));
  }
  /// The errno is that of a std::system_error, and otherwise EINVAL.
  static ReplyEnvelope refusal(const std::exception& reason);

  /// Returns nothing unless `line` is a JSON object.
  static std::optional<ReplyEnvelope> parse(std::string_view line);
  /// Anything that does not say "ok" counts as a refusal.
  static ReplyEnvelope from_json(JsonValue json);

  bool is_refusal() const;
  /// Throws a refusal as an os::Error.
  void throw_if_refusal() const;

  /// Throws a refusal as an os::Error, and a DecodeError if the reply is not of this type.
  template <typename Reply>
  Reply as() const {
    throw_if_refusal();
    return decode<Reply>(json_);
  }

  const JsonValue& json() const { return json_; }
  /// Returns the text to send, with its newline.
  std::string line() const { return json_.text(); }

 private:
  static ReplyEnvelope success(JsonValue fields);

  JsonValue json_ = JsonValue::object();
};

}  // namespace ibemu::ipc
