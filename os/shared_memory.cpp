#include "os/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>

namespace ibemu::os {

FileDescriptor create_shared_memory(const char* name, std::size_t size) {
  FileDescriptor memory{
      checked(memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING), "memfd_create")};
  checked(ftruncate(memory.get(), static_cast<off_t>(size)), "ftruncate");
  checked(fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL), "fcntl");
  return memory;
}

Mapping::Mapping(const FileDescriptor& memory, std::size_t size) : address_(nullptr, Unmap{size}) {
  if (lseek(memory.get(), 0, SEEK_END) != static_cast<off_t>(size)) {
    throw std::system_error(EPROTO, std::generic_category(), "shared memory of the wrong size");
  }
  void* address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  checked(address == MAP_FAILED ? -1 : 0, "mmap");
  address_.reset(address);
  checked(madvise(address, size, MADV_DONTFORK), "madvise");
}

void Mapping::Unmap::operator()(void* address) const { munmap(address, size); }

}  // namespace ibemu::os
