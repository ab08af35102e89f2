#include "provider/abi/libibverbs.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "link/error.h"
#include "provider/abi/layout.h"

namespace ibemu::provider::abi {
namespace {

constexpr std::size_t kDeviceSize = 712;       // struct verbs_device, which starts with ibv_device.
constexpr std::size_t kSysfsNameOffset = 112;  // ibdev_name in struct verbs_sysfs_dev.
constexpr std::uint32_t kExtendedQpFlag = 2;   // VERBS_QP_EX.
constexpr std::size_t kContextSlack = 4096;    // In case an unknown release has a larger context.

/// struct verbs_device_ops.
struct Driver {
  const char* name;
  std::uint32_t min_kernel_abi;
  std::uint32_t max_kernel_abi;
  const void* match_table;
  const void* static_providers;
  bool (*match_device)(const char* sysfs_device);
  void* (*alloc_context)(ibv_device* device, int command_fd, void* private_data);
  void* (*import_context)(ibv_device* device, int command_fd);
  void* (*alloc_device)(const char* sysfs_device);
  void (*uninit_device)(void* device);
};

struct Library {
  Layout layout;
  void (*register_driver)(const Driver* driver);
  void* (*alloc_context)(ibv_device* device, int command_fd, std::size_t size, void* offset,
                         std::uint32_t driver_id);
  void (*set_ops)(void* context, const Operation* operations);
  void (*uninit_context)(void* context);
  std::size_t qp_flag_offset;
};

// Set once, before the library can call us.
Library library;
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

/// By its exports, since it may have been opened with RTLD_LOCAL or under another name. The handle
/// is never closed: the library must outlive our registration.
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

/// No symbol tells where the flag lies, but the function that tests it does.
std::optional<std::size_t> find_qp_flag(void* handle) {
  auto* to_qp_ex = reinterpret_cast<void* (*)(Qp*)>(dlsym(handle, "ibv_qp_to_qp_ex"));
  constexpr std::size_t kFirst = offsetof(ibv_qp_ex, wr_abort) + sizeof(Operation);
  for (std::size_t offset = kFirst; offset < sizeof(Qp); offset += sizeof(Operation)) {
    Qp probe{};
    std::memcpy(reinterpret_cast<char*>(&probe) + offset, &kExtendedQpFlag, sizeof kExtendedQpFlag);
    if (to_qp_ex(&probe)) return offset;
  }
  return std::nullopt;
}

std::optional<Library> bind(void* handle, const Layout& layout) {
  if (layout.marker && !dlsym(handle, layout.marker)) return std::nullopt;
  const std::string number = std::to_string(layout.private_abi);
  const auto look_up = [&]<typename Function>(Function*& function, const std::string& name) {
    const std::string version = "IBVERBS_PRIVATE_" + number;
    function = reinterpret_cast<Function*>(dlvsym(handle, name.c_str(), version.c_str()));
    return function != nullptr;
  };
  Library found{.layout = layout};
  const bool complete = look_up(found.register_driver, "verbs_register_driver_" + number) &&
                        look_up(found.alloc_context, "_verbs_init_and_alloc_context") &&
                        look_up(found.set_ops, "verbs_set_ops") &&
                        look_up(found.uninit_context, "verbs_uninit_context");
  const std::optional<std::size_t> qp_flag = complete ? find_qp_flag(handle) : std::nullopt;
  if (!qp_flag) return std::nullopt;
  found.qp_flag_offset = *qp_flag;
  return found;
}

link::Error unknown_abi() {
  return {EPROTONOSUPPORT,
          "this libibverbs has a provider interface that ibemu does not know; it supports "
          "rdma-core " +
              std::to_string(kLayouts.back().first_release) + " to " +
              std::to_string(kLayouts.front().first_release)};
}

Library bind(void* handle) {
  for (const Layout& layout : kLayouts) {
    if (const auto found = bind(handle, layout)) return *found;
  }
  throw unknown_abi();
}

/// struct verbs_context grows at the front, and ends with its own size and the ibv_context.
char* start_of(ibv_context* context) {
  return reinterpret_cast<char*>(context) - library.layout.context_offset;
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
      return context ? start_of(context) : nullptr;
    },
    .alloc_device = [](const char*) { return std::calloc(1, kDeviceSize); },
    .uninit_device = std::free};

}  // namespace

void register_driver(OpenDevice open) {
  static std::mutex mutex;
  const std::scoped_lock lock{mutex};
  if (open_device) return;
  void* handle = find_libibverbs();
  if (!handle) return;
  open_device = open;
  library = bind(handle);
  library.register_driver(&kDriver);
}

OwnedContext create_context(ibv_device* device, int command_fd, const Operations& operations) {
  const std::size_t size = library.layout.context_offset + sizeof(ibv_context);
  auto* start = static_cast<char*>(
      library.alloc_context(device, command_fd, size + kContextSlack, nullptr, 0));
  if (!start) throw std::bad_alloc{};
  OwnedContext context{reinterpret_cast<ibv_context*>(start + size) - 1};
  if (reinterpret_cast<std::size_t*>(context.get())[-1] != size) throw unknown_abi();

  std::vector<Operation> table;
  for (const Slot& slot : kSlots) {
    if (slot.first_release > library.layout.first_release) continue;
    const auto found = operations.find(slot.name);
    table.push_back(found == operations.end() ? nullptr : found->second);
  }
  library.set_ops(start, table.data());
  return context;
}

void DestroyContext::operator()(ibv_context* context) const {
  library.uninit_context(start_of(context));
  std::free(start_of(context));
}

void Qp::mark_extended() {
  std::memcpy(reinterpret_cast<char*>(this) + library.qp_flag_offset, &kExtendedQpFlag,
              sizeof kExtendedQpFlag);
}

}  // namespace ibemu::provider::abi
