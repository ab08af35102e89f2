// Protection, parent, thread and XRC domains, and address handles.
#pragma once

#include "provider/verbs/context.h"
#include "transport/queues/send_request.h"

namespace ibemu::provider {

/// Thread domains promise that only one thread uses a QP. The one lock has no use for that.
struct Td final : ibv_td, Object {
  explicit Td(Context& owner) : ibv_td{owner.verbs()}, Object(Kind::kTd) {}
};

/// A protection domain, or a parent domain that stands for one.
class Pd final : public ibv_pd, public Object {
 public:
  explicit Pd(Context& owner);
  Pd(Context& owner, Pd& original, Td* td);

  /// Of a pointer that the program gives to a verb on `owner`.
  static Pd& of(const Context& owner, ibv_pd* pd);

  transport::ProtectionDomain& domain() { return original_ ? original_->domain() : *domain_; }

 private:
  std::optional<transport::ProtectionDomain> domain_;
  Use<Pd> original_;
  Use<Td> td_;
};

class Xrcd final : public ibv_xrcd, public Object {
 public:
  Xrcd(Context& owner, int fd, int open_flags);

  static Xrcd& of(const Context& owner, ibv_xrcd* xrcd);

  transport::XrcDomain& domain() const { return *domain_; }
  void retire() override;

 private:
  Context& owner_;
  std::shared_ptr<transport::XrcDomain> domain_;
  /// Open for as long as the domain is, so that no other file gets its inode.
  os::FileDescriptor file_;
  ipc::AdapterClient::Inode inode_;
  unsigned generation_;
};

struct Ah final : ibv_ah, Object {
  Ah(Context& owner, ibv_pd* domain, const ibv_ah_attr& attributes);

  const Use<Pd> held_pd;
  const ibv_ah_attr path;
};

inline transport::DatagramAddress datagram_address(const ibv_ah* ah, std::uint32_t qpn,
                                                   std::uint32_t qkey) {
  require(ah != nullptr, EINVAL, "a datagram needs an address handle");
  return {static_cast<const Ah*>(ah)->path, Qpn{qpn}, QKey{qkey}};
}

}  // namespace ibemu::provider
