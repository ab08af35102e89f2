// Unix sockets that carry descriptors. All descriptors are close-on-exec, and none raises SIGPIPE.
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

/// `type` is SOCK_STREAM, SOCK_SEQPACKET or SOCK_DGRAM.
std::pair<FileDescriptor, FileDescriptor> socket_pair(int type);

/// These two take a path of any length, and follow no link at its end. The listener does not block,
/// and its file has `mode`, less the umask.
FileDescriptor listen_at(const std::string& path, mode_t mode = 0600);
FileDescriptor connect_to(const std::string& path);

/// Who has connected. If that cannot be found out, no process and no user.
ucred peer_of(int socket);

/// As send(2) and recv(2), except that they carry on after a signal.
ssize_t send_with(int socket, Bytes bytes, std::span<const FileDescriptor> descriptors, int flags);
ssize_t receive_with(int socket, MutableBytes buffer, Descriptors& descriptors, int flags);

}  // namespace ibemu::os
