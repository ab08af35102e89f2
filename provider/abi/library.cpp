#include "provider/abi/library.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <optional>

#include "os/error.h"

namespace ibemu::provider::abi {
namespace {

constexpr std::uint32_t kExtendedQpFlag = 2;  // VERBS_QP_EX.

// A library may be of a later release than the layout that is tried on it, and use more of both.
constexpr std::size_t kContextSlack = 4096;
constexpr std::size_t kTableSize = 4 * kSlots.size();

std::size_t context_size(const Layout& layout) {
  return layout.context_offset + sizeof(ibv_context);
}

/// No symbol tells where the flag lies, but the function that tests it does.
std::optional<std::size_t> find_qp_flag(void* handle) {
  auto* to_qp_ex = reinterpret_cast<void* (*)(Qp*)>(dlsym(handle, "ibv_qp_to_qp_ex"));
  if (!to_qp_ex) return std::nullopt;
  constexpr std::size_t kFirst = offsetof(ibv_qp_ex, wr_abort) + sizeof(Operation);
  for (std::size_t offset = kFirst; offset < sizeof(Qp); offset += sizeof(Operation)) {
    Qp probe{};
    set_extended_flag(probe, offset);
    if (to_qp_ex(&probe)) return offset;
  }
  return std::nullopt;
}

std::optional<Library> bind(void* handle, const Layout& layout) {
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

/// Marks three slots, and sees where the library takes the marks from. One that it has inserted
/// shifts those behind it, and resize_cq is the last that we fill.
bool has_slots(const Library& library, ibv_context* context) {
  const auto mark = [](std::uintptr_t number) { return reinterpret_cast<Operation>(number); };
  const auto shows = [](auto* function) { return reinterpret_cast<std::uintptr_t>(function); };
  library.set_operations(context,
                         {{"alloc_mw", mark(1)}, {"poll_cq", mark(2)}, {"resize_cq", mark(3)}});
  const ibv_context_ops& taken = context->ops;
  return shows(taken.alloc_mw) == 1 && shows(taken.poll_cq) == 2 &&
         shows(taken._compat_resize_cq) == 3;
}

/// Several layouts share each version number, and so may one that is yet to come. So this tries the
/// layout out, on a context that no program sees.
bool fits(const Library& library) {
  Device device{};
  device.references = 1;  // The library would free the device with its last one.
  ibv_context* context = library.create_context(&device, open("/dev/null", O_RDONLY | O_CLOEXEC));
  const bool has_size = reinterpret_cast<std::size_t*>(context)[-1] == context_size(library.layout);
  const bool result = has_size && has_slots(library, context);
  library.destroy_context(context);
  return result;
}

}  // namespace

ibv_context* Library::create_context(ibv_device* device, int command_fd) const {
  auto* start = static_cast<char*>(
      alloc_context(device, command_fd, context_size(layout) + kContextSlack, nullptr, 0));
  if (!start) throw std::bad_alloc{};
  return reinterpret_cast<ibv_context*>(start + layout.context_offset);
}

void Library::set_operations(ibv_context* context, const Operations& operations) const {
  std::array<Operation, kTableSize> table{};
  for (std::size_t index = 0; const Slot& slot : kSlots) {
    if (slot.first_release > layout.first_release) continue;
    const auto found = operations.find(slot.name);
    table[index++] = found == operations.end() ? nullptr : found->second;
  }
  set_ops(start_of(context), table.data());
}

void Library::destroy_context(ibv_context* context) const {
  uninit_context(start_of(context));
  std::free(start_of(context));
}

void* Library::start_of(ibv_context* context) const {
  return reinterpret_cast<char*>(context) - layout.context_offset;
}

Library recognise(void* handle) {
  for (const Layout& layout : kLayouts) {
    if (const auto library = bind(handle, layout); library && fits(*library)) return *library;
  }
  throw os::Error(EPROTONOSUPPORT, describe(handle) +
                                       " has a provider interface that ibemu does not know; it "
                                       "serves " +
                                       served_releases());
}

std::string describe(void* handle) {
  const link_map* object = nullptr;
  dlinfo(handle, RTLD_DI_LINKMAP, static_cast<void*>(&object));
  const std::filesystem::path file = std::filesystem::weakly_canonical(object->l_name);
  // The library's own two numbers come before the release's.
  const std::string name = file.filename();
  int release = 0;
  std::sscanf(name.c_str(), "%*[^.].so.%*[0-9].%*[0-9].%n", &release);
  if (release == 0) return file;
  return "rdma-core " + name.substr(release) + " (" + file.string() + ")";
}

std::string served_releases() {
  return "rdma-core " + std::to_string(kLayouts.back().first_release) + " to " +
         std::to_string(kLayouts.front().first_release);
}

void set_extended_flag(Qp& qp, std::size_t offset) {
  std::memcpy(reinterpret_cast<char*>(&qp) + offset, &kExtendedQpFlag, sizeof kExtendedQpFlag);
}

}  // namespace ibemu::provider::abi
