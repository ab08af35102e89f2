#pragma once

#include <cstddef>
#include <memory>

#include "os/file_descriptor.h"

namespace ibemu::os {

/// Zeroed memory that can be handed to another process. It takes no room until it is touched, and
/// is sealed against shrinking, so that neither holder can make the other's accesses fault.
FileDescriptor create_shared_memory(const char* name, std::size_t size);

/// Shared memory, mapped. A forked child does not inherit it.
class Mapping {
 public:
  /// Throws if the memory is not `size` bytes long.
  Mapping(const FileDescriptor& memory, std::size_t size);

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
