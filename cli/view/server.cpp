#include "cli/view/server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http.hpp>
#include <utility>

#include "os/error.h"

namespace ibemu::cli::web {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace http = beast::http;
using asio::ip::tcp;
using namespace std::chrono_literals;

constexpr std::uint64_t kLargestBody = 4096;
constexpr auto kIdleLimit = 60s;

/// The page may load and call only what this server has, may not turn text into markup, and may
/// not be framed or read by another. Its address holds the token, so no referrer leaves it.
constexpr std::array<std::pair<const char*, const char*>, 6> kProtections{{
    {"Content-Security-Policy",
     "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
     "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
     "require-trusted-types-for 'script'"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Referrer-Policy", "same-origin"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cache-Control", "no-store"},
}};

Request plain(const http::request<http::string_body>& message) {
  Request request{.method = std::string{message.method_string()},
                  .target = std::string{message.target()},
                  .host = std::string{message[http::field::host]},
                  .body = message.body()};
  if (message.count(http::field::origin) != 0)
    request.origin = std::string{message[http::field::origin]};
  return request;
}

/// One connection. Its pending operation keeps it alive.
class Session : public std::enable_shared_from_this<Session> {
 public:
  Session(tcp::socket socket, const Server::Handler& handler)
      : stream_(std::move(socket)), handler_(handler) {}

  void read() {
    parser_.emplace().body_limit(kLargestBody);
    stream_.expires_after(kIdleLimit);
    http::async_read(stream_, buffer_, *parser_,
                     beast::bind_front_handler(&Session::on_read, shared_from_this()));
  }

 private:
  void on_read(beast::error_code error, std::size_t /*size*/) {
    if (!error) {
      write(handler_(plain(parser_->get())), parser_->keep_alive());
    } else if (error == http::error::body_limit) {
      write({Status::kPayloadTooLarge, "The request is too large.\n"}, false);
    } else if (error != http::error::end_of_stream && error != beast::error::timeout) {
      write({Status::kBadRequest, "The request is not HTTP: " + error.message() + ".\n"}, false);
    }
  }

  void write(Response response, bool keep_alive) {
    response_ = {static_cast<http::status>(response.status), 11, std::move(response.body)};
    response_.set(http::field::content_type, response.type);
    for (const auto& [name, value] : kProtections) response_.set(name, value);
    response_.keep_alive(keep_alive);
    response_.prepare_payload();
    if (parser_->get().method() == http::verb::head) response_.body().clear();
    stream_.expires_after(kIdleLimit);
    http::async_write(stream_, response_,
                      beast::bind_front_handler(&Session::on_write, shared_from_this()));
  }

  void on_write(beast::error_code error, std::size_t /*size*/) {
    if (!error && response_.keep_alive()) read();
  }

  beast::tcp_stream stream_;
  const Server::Handler& handler_;
  beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

tcp::acceptor listen_on_loopback(asio::io_context& context, std::uint16_t port) try {
  return tcp::acceptor{context, {asio::ip::address_v4::loopback(), port}};
} catch (const boost::system::system_error& failure) {
  throw os::Error(failure.code().value(), "cannot listen on port " + std::to_string(port) + ": " +
                                              failure.code().message() +
                                              "; without --port, any free one is taken");
}

}  // namespace

struct Server::State {
  State(std::uint16_t port, Handler answer)
      : handler(std::move(answer)), acceptor(listen_on_loopback(context, port)) {}

  void accept() {
    acceptor.async_accept([this](beast::error_code error, tcp::socket socket) {
      if (!error) {
        std::make_shared<Session>(std::move(socket), handler)->read();
        return accept();
      }
      // The process is most likely out of descriptors. Idle connections will give some back.
      pause.expires_after(100ms);
      pause.async_wait([this](beast::error_code) { accept(); });
    });
  }

  Handler handler;
  asio::io_context context{1};
  tcp::acceptor acceptor;
  asio::steady_timer pause{context};
};

Server::Server(std::uint16_t port, Handler handler)
    : state_(std::make_unique<State>(port, std::move(handler))) {}

Server::~Server() = default;

std::uint16_t Server::port() const { return state_->acceptor.local_endpoint().port(); }

void Server::run() {
  state_->accept();
  state_->context.run();
}

}  // namespace ibemu::cli::web
