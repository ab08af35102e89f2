// HTTP on loopback. Only server.cpp sees Boost.Beast, which is slow to compile.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace ibemu::cli::web {

struct Request {
  std::string method;
  std::string target;
  std::string host;
  std::optional<std::string> origin;
  std::string body;
};

enum class Status : std::uint16_t {
  kOk = 200,
  kBadRequest = 400,
  kForbidden = 403,
  kNotFound = 404,
  kMethodNotAllowed = 405,
  kPayloadTooLarge = 413,
};

struct Response {
  Status status = Status::kOk;
  std::string body;
  std::string type = "text/plain; charset=utf-8";
};

/// Serves any number of connections on the thread that calls run(). The handler is called on that
/// thread, and while it blocks, no other request is served.
class Server {
 public:
  using Handler = std::function<Response(const Request&)>;

  /// Listens at once, or throws. Port 0 stands for any that is free.
  Server(std::uint16_t port, Handler handler);
  ~Server();

  std::uint16_t port() const;
  /// Serves for as long as the process lives.
  void run();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace ibemu::cli::web
