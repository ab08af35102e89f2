// Memory protection (IBA vol. 1, 10.6): every access by the adapter goes through a key.
#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "transport/base/resource.h"
#include "transport/memory/memory_access.h"
#include "wire/causes/cause.h"
#include "wire/types.h"

namespace ibemu::transport {

/// Names a protection domain, even after it has gone. Never reused.
enum class PdId : std::uint64_t { kNone };

/// A run of the application's memory, and the addresses by which work requests know it.
struct Extent {
  MemoryAccess* memory = nullptr;
  std::uint64_t address = 0;
  std::uint64_t length = 0;
  std::uint64_t iova = 0;

  /// The part at `start`, counted in I/O virtual addresses, if it lies wholly within.
  constexpr std::optional<Extent> slice(std::uint64_t start, std::uint64_t size) const {
    const std::uint64_t offset = start - iova;
    if (start < iova || offset > length || size > length - offset) return std::nullopt;
    return Extent{memory, address + offset, size, start};
  }
};

class KeyTable;

/// What a key opens: the common part of memory regions and memory windows.
class KeyOwner : public Resource {
 public:
  enum class Kind : std::uint8_t { kRegion, kType1Window, kType2Window };

  MemoryKey key() const { return key_; }

 protected:
  KeyOwner(KeyTable& table, Kind kind, PdId pd);
  ~KeyOwner();

  KeyTable& table;
  const Kind kind;
  PdId pd_id;
  Extent extent;        ///< Has no memory while a window is unbound.
  unsigned rights = 0;  ///< Of ibv_access_flags.
  Qpn only_qp;          ///< The one QP that a type 2 window serves.

  void set_key(MemoryKey key) { key_ = key; }

 private:
  friend class KeyTable;

  MemoryKey key_;
};

using Grant = KeyOwner;

using SgeList = std::span<const ibv_sge>;

std::uint64_t total_length(SgeList list);

class KeyTable {
 public:
  PdId new_pd_id() { return PdId{++last_pd_}; }

  /// Whether every element lies in a region of the domain that has the rights.
  bool covers(PdId pd, SgeList list, unsigned rights) const;
  /// Whether MemoryAccess::may_be_shared() holds for any element.
  bool may_be_shared(PdId pd, SgeList list) const;
  /// Copy from or to the list, from `offset` bytes into it. The list must be long enough.
  [[nodiscard]] bool gather(PdId pd, SgeList list, std::uint64_t offset, MutableBytes into) const;
  [[nodiscard]] bool scatter(PdId pd, SgeList list, std::uint64_t offset, Bytes from) const;

  struct RemoteAccess {
    PdId pd;
    Qpn qp;
    MemoryKey rkey;
    std::uint64_t address = 0;
    std::uint64_t length = 0;
    ibv_access_flags right;
  };
  std::optional<Extent> resolve(const RemoteAccess& access) const;

  /// Why an access has failed.
  Cause explain(const RemoteAccess& access) const;
  Cause explain(PdId pd, SgeList list, unsigned right) const;

  /// The holder of a key's index, whatever its tag is now, if it is of that kind.
  KeyOwner* at(MemoryKey key, KeyOwner::Kind kind) const;

 private:
  friend class KeyOwner;

  struct Entry {
    KeyOwner* owner = nullptr;
    std::uint8_t next_tag = 0;
  };

  MemoryKey add(KeyOwner& owner);
  void remove(MemoryKey key);
  KeyOwner* owner_of(MemoryKey key) const {
    return key.index() < entries_.size() ? entries_[key.index()].owner : nullptr;
  }
  const KeyOwner* find(PdId pd, MemoryKey key, unsigned rights) const;
  std::optional<Extent> resolve(PdId pd, const ibv_sge& sge, unsigned rights) const;
  bool was_deregistered(MemoryKey key) const;
  /// Returns nothing if the key allows the access.
  std::optional<Cause> explain_key(const RemoteAccess& access, bool is_local) const;
  template <typename Span, typename Copy>
  bool transfer(PdId pd, SgeList list, unsigned rights, std::uint64_t offset, Span bytes,
                Copy copy) const;

  std::vector<Entry> entries_{1};  ///< Index 0 stays empty: a key left at zero opens nothing.
  std::deque<std::uint32_t> free_indices_;
  std::uint64_t last_pd_ = 0;
};

}  // namespace ibemu::transport
