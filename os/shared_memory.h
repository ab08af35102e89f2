#pragma once

#include <cstddef>
#include <memory>

#include "os/file_descriptor.h"

namespace ibemu::os {

/// Creates zeroed memory that can be passed to another process. It takes no room until it is
/// touched, and is sealed against shrinking, so that neither holder can make the other's accesses
/// fault. `name` shows only in /proc. Throws std::system_error.
FileDescriptor create_shared_memory(const char* name, std::size_t size);

/// A read-write mapping of shared memory, which is unmapped when this is destroyed. A forked child
/// does not inherit the mapping. It is a value, and has no lock.
class Mapping {
 public:
  /// Maps all of `memory`, which may then be closed. Throws std::system_error if it is not `size`
  /// bytes long or cannot be mapped.
  Mapping(const FileDescriptor& memory, std::size_t size);

  /// Returns the memory as a `T`. No constructor runs, so all zeros must be a valid `T`.
  template <typename T>
  T& as() const {
    return *static_cast<T*>(address_.get());
  }

 private:
  struct Unmap {
    std::size_t size;
    void operator()(void* address) const;
  };
  std::unique_ptr<void, Unmap> address_;
};

}  // namespace ibemu::os
