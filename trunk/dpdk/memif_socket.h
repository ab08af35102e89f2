#pragma once

#include <string>

namespace ibemu::trunk {

/// The Unix socket at which the two ends of a memif meet. The driver keeps its descriptors to
/// itself, so they are found here by their address. That takes a socket for each trunk.
class MemifSocket {
 public:
  /// Takes a port's device arguments. Throws if another trunk has that socket, or if the buffers
  /// that they ask for cannot hold a frame.
  MemifSocket(const char* arguments, std::size_t frame_size);
  MemifSocket(const MemifSocket&) = delete;
  ~MemifSocket();

  /// A client connects only as its port starts, and cannot start before its server.
  bool is_client() const { return is_client_; }
  /// Whether a client has a connection, though the server may not have answered it yet.
  bool is_calling() const;

  /// Gives up a server's address. When its port closes, the driver frees what the socket's callback
  /// uses, yet leaves the socket listening and the callback set.
  void stop_listening() const;

 private:
  std::string name_;
  bool is_client_;
};

}  // namespace ibemu::trunk
