#pragma once

#include <map>
#include <memory>

#include "fabric/fabric.h"
#include "ipc/control/control.h"
#include "switchd/base/program.h"
#include "switchd/base/quotas.h"

namespace ibemu::switchd {

class Connection;
class Daemon;

/// A control request, as its command sees it. The accessors throw a os::Error that names the
/// argument if it is missing or of the wrong kind.
class Request {
 public:
  /// Throws unless `line` is a JSON object in a version that we speak.
  Request(Daemon& daemon, Connection& connection, std::string_view line, Duration waited);
  /// For this site's share of a request to all of them. It has no connection, and keeps its reply.
  Request(Daemon& daemon, const ipc::Json& body);
  ~Request();

  Daemon& daemon() const { return daemon_; }
  Connection& connection() const { return *connection_; }
  bool has_connection() const { return connection_ != nullptr; }
  const ipc::Json& body() const { return *body_; }
  ipc::Json take_reply();
  /// How long ago the command was first called for this request.
  Duration waited() const { return waited_; }

  bool has(const char* name) const;
  std::string text(const char* name) const;
  std::string text_or_empty(const char* name) const { return has(name) ? text(name) : ""; }
  /// A list of strings. Empty if absent.
  std::vector<std::string> texts(const char* name) const;
  /// An object of strings, numbers and lists of those, all as text, with commas in a list. Empty if
  /// absent.
  std::map<std::string, std::string, std::less<>> settings(const char* name) const;
  std::uint64_t number(const char* name, std::uint64_t most = UINT64_MAX) const;
  /// False if absent.
  bool flag(const char* name) const;
  /// The index of the node in the argument "node". If that is absent or empty, the first of this
  /// site. Refuses a node of another.
  std::size_t node() const;
  std::size_t local(std::size_t node) const;
  /// The client, by the arguments "program", "run" and "check".
  Program program() const;
  /// From the client's quota.
  Quotas::Claim claim(std::size_t descriptors = 1) const;

  /// `body` is an object.
  void reply(ipc::Json body, os::Descriptors descriptors = {});
  void reply();
  void reply_with(os::FileDescriptor descriptor);
  bool is_answered() const { return answered_; }

 private:
  Daemon& daemon_;
  Connection* connection_ = nullptr;
  std::unique_ptr<const ipc::Json> body_;
  std::unique_ptr<ipc::Json> reply_;
  Duration waited_{};
  bool answered_ = false;
};

/// Throws an Error that names the device's site, if that is another.
void require_local(const fabric::Fabric& fabric, DeviceId device);

}  // namespace ibemu::switchd
