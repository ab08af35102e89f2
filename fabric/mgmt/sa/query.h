#pragma once

#include "fabric/mgmt/rmpp.h"
#include "wire/mad/sa.h"

namespace ibemu::fabric::sa {

/// A request to the subnet administrator, and the records that are gathered for its answer.
class Query {
 public:
  /// `request` has at least its headers.
  Query(Bytes request, std::uint64_t sm_key);

  const wire::MadHeader& header() const { return header_; }
  bool has(std::uint64_t components) const { return (mask_ & components) == components; }
  /// Whether it has given the SM_Key.
  bool is_trusted() const { return is_trusted_; }
  /// Leaves components that the caller checks for itself out of offer()'s comparison.
  void waive(std::uint64_t components) { waived_ |= components; }

  template <typename Record>
  Record wanted() const {
    return wire::unpack<Record>(wanted_);
  }

  /// Adds the record to the answer, if it has the wanted value in each component of the mask.
  template <typename Record>
  void offer(const Record& record) {
    static const std::vector<wire::Component> all = wire::components<Record>();
    Buffer packed{};
    wire::pack(record, packed);
    if (matches(packed, all)) append(Bytes{packed}.first(wire::record_size<Record>()));
  }

  void fail(wire::MadStatus status) { status_ = status; }
  bool has_failed() const { return status_ != wire::MadStatus::kOk; }

  /// A table asks for RMPP. Anything else is one MAD, with one record or the reason for none.
  std::vector<std::uint8_t> response() const;

 private:
  using Buffer = std::array<std::uint8_t, wire::kMadSize - wire::SaHeader::kEnd>;

  bool matches(const Buffer& record, std::span<const wire::Component> components) const;
  void append(Bytes record);

  wire::MadHeader header_;
  std::uint64_t mask_;
  bool is_trusted_;
  std::uint64_t waived_ = 0;
  Buffer wanted_{};
  wire::MadStatus status_ = wire::MadStatus::kOk;
  std::size_t record_size_ = 0;
  std::vector<std::uint8_t> records_;
};

/// What a query says of an MTU, a rate or a lifetime, as numbers that grow with the thing itself.
struct Wish {
  /// `value_bit` is the value's place in the mask; the selector's is the one below.
  Wish(const Query& query, std::uint64_t value_bit, wire::Selector how, std::uint32_t number);

  bool allows(std::uint32_t candidate) const;
  /// The most that is allowed of something that can be had up to `available`.
  std::uint32_t best_up_to(std::uint32_t available) const;

  wire::Selector selector;
  std::uint32_t value;
};

/// A path's or a group's limits, and the wishes that both kinds of record can have of them.
struct Limits {
  Mtu mtu = Mtu::k4096;
  std::uint32_t mbps = 0;
  std::uint8_t lifetime = 0;
};

struct Wishes {
  template <typename Record>
  Wishes(const Query& query, const Record& wanted)
      : mtu(query, Record::kMtu, wanted.mtu_selector, static_cast<std::uint32_t>(wanted.mtu)),
        mbps(query, Record::kRate, wanted.rate_selector, mbps_of(wanted.rate)),
        lifetime(query, Record::kLifetime, wanted.lifetime_selector, wanted.lifetime) {}

  bool allow(const Limits& limits) const;
  /// Lowers what is available as far as the wishes ask. Nothing if they cannot be met.
  std::optional<Limits> fit(Limits available) const;

  Wish mtu;
  Wish mbps;
  Wish lifetime;
};

template <typename Record>
void set_limits(Record& record, const Limits& limits) {
  record.mtu_selector = record.rate_selector = record.lifetime_selector = wire::Selector::kExactly;
  record.mtu = limits.mtu;
  record.rate = wire::rate_at_most(limits.mbps);
  record.lifetime = limits.lifetime;
}

}  // namespace ibemu::fabric::sa
