#include "provider/abi/libibverbs.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <mutex>
#include <string>
#include <vector>

#include "provider/abi/library.h"

namespace ibemu::provider::abi {
namespace {

constexpr std::size_t kSysfsNameOffset = 112;  // ibdev_name in struct verbs_sysfs_dev.

// These are set once, before the library can call us.
Library loaded;
OpenDevice open_device;

std::vector<std::string> loaded_objects() {
  std::vector<std::string> names;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t, void* list) {
        static_cast<std::vector<std::string>*>(list)->emplace_back(object->dlpi_name);
        return 0;
      },
      &names);
  return names;
}

/// Finds libibverbs by its exports, since it may have been opened with RTLD_LOCAL or under another
/// name. The handle is never closed: the library must outlive our registration.
void* find_libibverbs() {
  for (const std::string& name : loaded_objects()) {
    void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
    if (!handle) continue;
    Dl_info definer{};
    void* symbol = dlvsym(handle, "ibv_open_device", "IBVERBS_1.1");
    if (symbol && dladdr(symbol, &definer) != 0 && name == definer.dli_fname) return handle;
    dlclose(handle);
  }
  return nullptr;
}

constexpr Driver kDriver{
    .name = "ibemu",
    .max_kernel_abi = UINT32_MAX,
    .match_device =
        [](const char* device) {
          return std::string_view{device + kSysfsNameOffset}.starts_with("ibemu");
        },
    .alloc_context = [](ibv_device* device, int command_fd, void*) -> void* {
      ibv_context* context = open_device(device, command_fd);
      return context ? loaded.start_of(context) : nullptr;
    },
    .alloc_device = [](const char*) { return std::calloc(1, sizeof(Device)); },
    .uninit_device = std::free};

}  // namespace

void register_driver(OpenDevice open) {
  static std::mutex mutex;
  const std::scoped_lock lock{mutex};
  if (open_device) return;
  void* handle = find_libibverbs();
  if (!handle) return;
  open_device = open;
  loaded = recognise(handle);
  loaded.register_driver(&kDriver);
}

OwnedContext create_context(ibv_device* device, int command_fd, const Operations& operations) {
  OwnedContext context{loaded.create_context(device, command_fd)};
  loaded.set_operations(context.get(), operations);
  return context;
}

void DestroyContext::operator()(ibv_context* context) const { loaded.destroy_context(context); }

void Qp::mark_extended() { set_extended_flag(*this, loaded.qp_flag_offset); }

}  // namespace ibemu::provider::abi
