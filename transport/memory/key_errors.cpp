// Why a key did not open the memory that it was used for.
#include <fmt/core.h>

#include "transport/base/names.h"
#include "transport/memory/key_table.h"

namespace ibemu::transport {
namespace {

std::string bytes_text(std::uint64_t count) {
  return fmt::format("{} byte{}", count, count == 1 ? "" : "s");
}

std::string explain_range(const Extent& extent, std::string_view access, std::uint64_t address,
                          std::uint64_t length, std::string_view holder) {
  const std::string ranges = fmt::format("{} at {:#x}; the {} has {} at {:#x}", bytes_text(length),
                                         address, holder, extent.length, extent.iova);
  if (address < extent.iova) {
    return fmt::format("the {} starts {} before the {} ({})", access,
                       bytes_text(extent.iova - address), holder, ranges);
  }
  return fmt::format("the {} ends {} past the {} ({})", access,
                     bytes_text(address - extent.iova + length - extent.length), holder, ranges);
}

std::string_view access_name(unsigned right) {
  if (right == IBV_ACCESS_REMOTE_WRITE) return "write";
  if (right == IBV_ACCESS_REMOTE_READ) return "read";
  return right == IBV_ACCESS_REMOTE_ATOMIC ? "atomic" : "buffer";
}

std::string unmapped(std::uint64_t address, std::uint64_t length) {
  return fmt::format("the {} at {:#x} are registered, but not all mapped", bytes_text(length),
                     address);
}

}  // namespace

std::optional<std::string> KeyTable::explain_key(const RemoteAccess& access, bool is_local) const {
  const auto right = static_cast<unsigned>(access.right);
  const std::string key = fmt::format("{} {:#x}", is_local ? "lkey" : "rkey", access.rkey.value);
  const std::size_t index = access.rkey.index();
  const KeyOwner* owner = owner_of(access.rkey);
  if (!owner || owner->key_ != access.rkey) {
    const bool was_issued =
        !owner && index != 0 && index < entries_.size() &&
        entries_[index].next_tag == static_cast<std::uint8_t>(access.rkey.value + 1);
    return key +
           (was_issued ? " has been deregistered" : " is not the key of any region or window");
  }
  const bool is_region = owner->kind == KeyOwner::Kind::kRegion;
  const std::string_view holder = is_region ? "region" : "window";
  if (owner->pd_id != access.pd) return key + " belongs to another PD than the QP";
  if (is_local && !is_region) return key + " is a window's, which serves only as an rkey";
  if (!owner->extent.memory) return key + " is of a window that is not bound";
  if ((owner->rights & right) != right) {
    return fmt::format("the {} of {} lacks {}", holder, key, name_of(access.right));
  }
  if (owner->kind == KeyOwner::Kind::kType2Window && owner->only_qp != access.qp) {
    return fmt::format("{} is of a window that was bound on QP {:#x}", key, owner->only_qp.value);
  }
  if (owner->extent.slice(access.address, access.length)) return std::nullopt;
  return explain_range(owner->extent, access_name(right), access.address, access.length, holder);
}

std::string KeyTable::explain(const RemoteAccess& access) const {
  return explain_key(access, /*is_local=*/false).value_or(unmapped(access.address, access.length));
}

std::string KeyTable::explain(PdId pd, SgeList list, unsigned right) const {
  for (const ibv_sge& sge : list) {
    if (sge.length == 0) continue;
    const RemoteAccess access{pd,       {},         MemoryKey{sge.lkey},
                              sge.addr, sge.length, static_cast<ibv_access_flags>(right)};
    if (const auto fault = explain_key(access, /*is_local=*/true)) {
      return list.size() == 1 ? *fault
                              : fmt::format("in sg_list[{}], {}", &sge - list.data(), *fault);
    }
  }
  return list.size() == 1 ? unmapped(list[0].addr, list[0].length)
                          : "a buffer is registered, but not all mapped";
}

}  // namespace ibemu::transport
