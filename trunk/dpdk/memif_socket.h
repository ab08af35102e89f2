#pragma once

#include <string>

namespace ibemu::trunk {

/// The Unix socket through which the two ends of a memif connect. The driver does not expose its
/// descriptors, so this class finds them by their address, which is why each trunk needs a socket
/// of its own. It is not thread-safe: all of a process's memifs must be used from one thread.
class MemifSocket {
 public:
  /// Parses a port's device arguments. Throws if another trunk has that socket, or if the buffers
  /// that the arguments ask for cannot hold `frame_size` bytes.
  MemifSocket(const char* arguments, std::size_t frame_size);
  MemifSocket(const MemifSocket&) = delete;
  ~MemifSocket();

  /// Returns whether this end connects. A client does so only as its port starts, and cannot start
  /// before its server.
  bool is_client() const { return is_client_; }
  /// Returns whether a client has a connection, though the server may not have answered it yet.
  bool has_connection() const;

  /// Releases a server's address. This is needed because when its port closes, the driver frees
  /// what the socket's callback uses, yet leaves the socket listening and the callback set.
  void stop_listening() const;

 private:
  std::string name_;
  bool is_client_;
};

}  // namespace ibemu::trunk
