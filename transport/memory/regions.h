// Protection domains, memory regions and memory windows. They take no lock: callers serialise
// access to an adapter and all its objects. The functions for verbs throw Refusal if a rule is
// broken.
#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>

#include "transport/base/resource.h"
#include "transport/memory/key_table.h"
#include "wire/causes/line.h"
#include "wire/types.h"

namespace ibemu::transport {

/// A protection domain. It is in use while a region, a window, an SRQ or a QP belongs to it. It
/// takes no lock: callers serialise access to an adapter and all its objects.
class ProtectionDomain : public Resource {
 public:
  explicit ProtectionDomain(KeyTable& keys) : keys_(keys), id_(keys.new_pd_id()) {}

  KeyTable& keys() const { return keys_; }
  PdId id() const { return id_; }

 private:
  KeyTable& keys_;
  PdId id_;
};

/// A memory region. Its L_Key and R_Key are the same number. It is in use while a window is bound
/// to it. It takes no lock: callers serialise access to an adapter and all its objects.
class MemoryRegion : public KeyOwner {
 public:
  MemoryRegion(ProtectionDomain& pd, const Extent& memory, unsigned access);

  /// Changes everything but the key.
  void reregister(ProtectionDomain& pd, const Extent& memory, unsigned access);

  ProtectionDomain& pd() const { return *pd_; }
  const Extent& memory() const { return extent; }
  unsigned access() const { return rights; }

 private:
  Use<ProtectionDomain> pd_;
};

/// A bind work request. It names objects by key, as they may be gone by the time it runs.
struct WindowBinding {
  MemoryKey new_key;
  MemoryKey window;
  MemoryKey region;
  unsigned access = 0;
  std::uint64_t address = 0;
  std::uint64_t length = 0;
};

/// A memory window of type 1 or 2. It gives no access until a work request has bound it to a part
/// of a region. It takes no lock: callers serialise access to an adapter and all its objects.
class MemoryWindow : public KeyOwner {
 public:
  MemoryWindow(ProtectionDomain& pd, ibv_mw_type type);

  /// The rule that a work request has broken. It is empty if the request has succeeded.
  using Violation = std::optional<causes::PlainLine>;

  /// These carry out IBV_WR_BIND_MW, and a local or remote invalidation, for the QP `qp` of `pd`.
  [[nodiscard]] static Violation bind(const ProtectionDomain& pd, Qpn qp,
                                      const WindowBinding& binding);
  [[nodiscard]] static Violation invalidate(const KeyTable& keys, PdId pd, Qpn qp, MemoryKey key);

 private:
  Violation bind_to(MemoryRegion& region, const WindowBinding& binding);
  void unbind();

  Use<ProtectionDomain> pd_;
  Use<MemoryRegion> region_;
};

}  // namespace ibemu::transport
