// Unix sockets that carry descriptors. Every descriptor that is made or received here is
// close-on-exec, and no send raises SIGPIPE. The functions that return descriptors throw
// std::system_error.
#pragma once

#include <sys/socket.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/file_descriptor.h"
#include "wire/bytes.h"

namespace ibemu::os {

using Descriptors = std::vector<FileDescriptor>;

/// Returns two connected sockets. `type` is SOCK_STREAM, SOCK_SEQPACKET or SOCK_DGRAM.
std::pair<FileDescriptor, FileDescriptor> socket_pair(int type);

/// These make stream sockets. The path may be longer than a sockaddr_un holds, and a link at its
/// end is not followed. The listener does not block, and its file has `mode`, less the umask.
FileDescriptor listen_at(const std::string& path, mode_t mode = 0600);
FileDescriptor connect_to(const std::string& path);

/// Returns the credentials of the socket's peer. If they cannot be read, the PID is 0 and the IDs
/// are -1.
ucred peer_of(int socket);

/// These do what send(2) and recv(2) do, with up to 8 descriptors attached, and retry if a signal
/// interrupts them. receive_with() appends what it receives to `descriptors`.
ssize_t send_with(int socket, Bytes bytes, std::span<const FileDescriptor> descriptors, int flags);
ssize_t receive_with(int socket, MutableBytes buffer, Descriptors& descriptors, int flags);

}  // namespace ibemu::os
