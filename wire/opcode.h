// The one opcode table (IBA vol. 1, 9.2.1). Parsing, building and printing all read it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace ibemu::wire {

/// The transport service, which is an opcode's top three bits.
enum class Service : std::uint8_t { kRc = 0, kUc = 1, kUd = 3, kXrc = 5 };

/// The operation within a service, which is an opcode's low five bits.
enum class Operation : std::uint8_t {
  kSendFirst = 0x00,
  kSendMiddle,
  kSendLast,
  kSendLastWithImmediate,
  kSendOnly,
  kSendOnlyWithImmediate,
  kWriteFirst,
  kWriteMiddle,
  kWriteLast,
  kWriteLastWithImmediate,
  kWriteOnly,
  kWriteOnlyWithImmediate,
  kReadRequest,
  kReadResponseFirst,
  kReadResponseMiddle,
  kReadResponseLast,
  kReadResponseOnly,
  kAcknowledge,
  kAtomicAcknowledge,
  kCompareSwap,
  kFetchAdd,
  kSendLastWithInvalidate = 0x16,
  kSendOnlyWithInvalidate,
};

/// The kind of message that a packet is part of.
enum class Message : std::uint8_t {
  kReserved,
  kSend,
  kWrite,
  kRead,
  kAtomic,
  kReadResponse,
  kAcknowledge,
  kAtomicAcknowledge,
};

/// Flags for what a packet holds after its BTH, in wire order, and for its place in its message.
enum OpcodeFlag : std::uint16_t {
  kHasDeth = 1 << 0,
  kHasXrcEth = 1 << 1,
  kHasReth = 1 << 2,
  kHasAtomicEth = 1 << 3,
  kHasAeth = 1 << 4,
  kHasAtomicAckEth = 1 << 5,
  kHasImmediate = 1 << 6,
  kHasIeth = 1 << 7,
  kHasPayload = 1 << 8,
  kFirst = 1 << 9,
  kLast = 1 << 10,
  kOnly = kFirst | kLast,
};

namespace detail {

/// What one operation means on RC. flags_on() adapts its flags to the other services.
struct OperationRow {
  std::string_view name;
  Message message = Message::kReserved;
  unsigned flags = 0;
};

// clang-format off
inline constexpr std::array<OperationRow, 32> kOperations{{
  {"SEND First",                     Message::kSend,   kHasPayload | kFirst},
  {"SEND Middle",                    Message::kSend,   kHasPayload},
  {"SEND Last",                      Message::kSend,   kHasPayload | kLast},
  {"SEND Last with Immediate",       Message::kSend,   kHasPayload | kLast | kHasImmediate},
  {"SEND Only",                      Message::kSend,   kHasPayload | kOnly},
  {"SEND Only with Immediate",       Message::kSend,   kHasPayload | kOnly | kHasImmediate},
  {"RDMA WRITE First",               Message::kWrite,  kHasPayload | kFirst | kHasReth},
  {"RDMA WRITE Middle",              Message::kWrite,  kHasPayload},
  {"RDMA WRITE Last",                Message::kWrite,  kHasPayload | kLast},
  {"RDMA WRITE Last with Immediate", Message::kWrite,  kHasPayload | kLast | kHasImmediate},
  {"RDMA WRITE Only",                Message::kWrite,  kHasPayload | kOnly | kHasReth},
  {"RDMA WRITE Only with Immediate", Message::kWrite,  kHasPayload | kOnly | kHasReth | kHasImmediate},
  {"RDMA READ Request",              Message::kRead,   kOnly | kHasReth},
  {"RDMA READ Response First",       Message::kReadResponse, kHasPayload | kFirst | kHasAeth},
  {"RDMA READ Response Middle",      Message::kReadResponse, kHasPayload},
  {"RDMA READ Response Last",        Message::kReadResponse, kHasPayload | kLast | kHasAeth},
  {"RDMA READ Response Only",        Message::kReadResponse, kHasPayload | kOnly | kHasAeth},
  {"Acknowledge",                    Message::kAcknowledge,  kOnly | kHasAeth},
  {"ATOMIC Acknowledge",             Message::kAtomicAcknowledge, kOnly | kHasAeth | kHasAtomicAckEth},
  {"CmpSwap",                        Message::kAtomic, kOnly | kHasAtomicEth},
  {"FetchAdd",                       Message::kAtomic, kOnly | kHasAtomicEth},
  {},
  {"SEND Last with Invalidate",      Message::kSend,   kHasPayload | kLast | kHasIeth},
  {"SEND Only with Invalidate",      Message::kSend,   kHasPayload | kOnly | kHasIeth},
}};
// clang-format on

constexpr bool is_response(Message message) { return message >= Message::kReadResponse; }

/// Returns the OpcodeFlag bits of an operation on a service, or 0 if the service lacks the
/// operation.
constexpr unsigned flags_on(Service service, Operation operation) {
  const OperationRow& row = kOperations[static_cast<std::size_t>(operation)];
  if (row.message == Message::kReserved) return 0;
  switch (service) {
    case Service::kRc:
      return row.flags;
    case Service::kXrc:
      return is_response(row.message) ? row.flags : row.flags | kHasXrcEth;
    case Service::kUc:
      return operation <= Operation::kWriteOnlyWithImmediate ? row.flags : 0;
    case Service::kUd:
      return operation == Operation::kSendOnly || operation == Operation::kSendOnlyWithImmediate
                 ? row.flags | kHasDeth
                 : 0;
  }
  return 0;
}

inline constexpr std::array<std::uint16_t, 256> kOpcodeFlags = [] {
  std::array<std::uint16_t, 256> flags{};
  for (unsigned code = 0; code < flags.size(); ++code) {
    flags[code] = static_cast<std::uint16_t>(
        flags_on(static_cast<Service>(code >> 5), static_cast<Operation>(code & 0x1F)));
  }
  return flags;
}();

}  // namespace detail

/// A BTH's opcode. It can hold any byte, so check is_defined() on one that was received.
class Opcode {
 public:
  constexpr Opcode() = default;
  constexpr explicit Opcode(std::uint8_t value) : value_(value) {}
  constexpr Opcode(Service service, Operation operation)
      : value_(static_cast<std::uint8_t>(static_cast<unsigned>(service) << 5 |
                                         static_cast<unsigned>(operation))) {}

  constexpr std::uint8_t value() const { return value_; }
  constexpr Service service() const { return static_cast<Service>(value_ >> 5); }
  constexpr Operation operation() const { return static_cast<Operation>(value_ & 0x1F); }
  constexpr Message message() const { return detail::kOperations[value_ & 0x1F].message; }

  constexpr bool is_defined() const { return detail::kOpcodeFlags[value_] != 0; }
  constexpr bool is_response() const { return detail::is_response(message()); }
  /// Returns whether the opcode has every bit of `flag`. An undefined opcode has none.
  constexpr bool has(OpcodeFlag flag) const {
    return (detail::kOpcodeFlags[value_] & flag) == flag;
  }
  constexpr bool operator==(const Opcode&) const = default;

 private:
  std::uint8_t value_ = 0;
};

/// Returns the specification's name for the opcode, such as "RC SEND Only".
std::string to_string(Opcode opcode);

}  // namespace ibemu::wire
