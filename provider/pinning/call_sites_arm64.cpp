// On arm64 the call site is the `svc` itself, which the architecture allows to be replaced by a
// branch while other cores run it.
#include <atomic>

#include "provider/pinning/call_sites.h"
#include "provider/pinning/mapping_calls.h"
#include "provider/pinning/writable_code.h"

#ifdef __aarch64__

// A thunk calls this once it has saved x16 and x30. Like `svc`, it changes only x0.
extern "C" [[gnu::visibility("hidden")]] void ibemu_diverted_call();
asm(R"(
  .pushsection .text
  .balign 4
  .type ibemu_diverted_call, %function
ibemu_diverted_call:
  .cfi_startproc
  .cfi_undefined x30
  bti c
  stp x29, x30, [sp, -16]!
  mov x29, sp
  .irp vector, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    str q\vector, [sp, -16]!
  .endr
  mrs x16, nzcv
  stp x16, xzr, [sp, -16]!
  stp x17, x18, [sp, -16]!
  stp x14, x15, [sp, -16]!
  stp x12, x13, [sp, -16]!
  stp x10, x11, [sp, -16]!
  stp x7, x9, [sp, -16]!
  stp x5, x6, [sp, -16]!
  stp x3, x4, [sp, -16]!
  stp x1, x2, [sp, -16]!
  stp x8, x0, [sp, -16]!
  mov x0, sp
  bl ibemu_handle_mapping_call
  ldr x8, [sp], 16
  ldp x1, x2, [sp], 16
  ldp x3, x4, [sp], 16
  ldp x5, x6, [sp], 16
  ldp x7, x9, [sp], 16
  ldp x10, x11, [sp], 16
  ldp x12, x13, [sp], 16
  ldp x14, x15, [sp], 16
  ldp x17, x18, [sp], 16
  ldr x16, [sp], 16
  msr nzcv, x16
  .irp vector, 31,30,29,28,27,26,25,24,23,22,21,20,19,18,17,16,15,14,13,12,11,10,9,8,7,6,5,4,3,2,1,0
    ldr q\vector, [sp], 16
  .endr
  ldp x29, x30, [sp], 16
  ret
  .cfi_endproc
  .size ibemu_diverted_call, . - ibemu_diverted_call
  .popsection
)");

namespace ibemu::pinning {
namespace {

using Instruction = std::uint32_t;

constexpr Instruction kSvc = 0xD4000001;
/// How many instructions before `svc` a compiler may have set the call's number.
constexpr std::uint64_t kMaxSetUpLength = 8;

struct Thunk {
  Instruction push_x16_and_x30 = 0xA9BF7BF0;
  Instruction load_target_to_x16 = 0x580000B0;
  Instruction call_x16 = 0xD63F0200;
  Instruction pop_x16_and_x30 = 0xA8C17BF0;
  Instruction resume = 0;
  void (*target)() = ibemu_diverted_call;
};
static_assert(sizeof(Thunk) <= kThunkSize);

Instruction& instruction_at(std::uint64_t address) {
  return *reinterpret_cast<Instruction*>(address);
}

Instruction branch(std::uint64_t from, std::uint64_t to) {
  return 0x14000000 | static_cast<Instruction>((to - from) >> 2 & 0x03FFFFFF);
}

/// Returns whether the `svc` at `site` follows a `mov x8, NUMBER` or `mov w8, NUMBER` of a mapping
/// call.
bool makes_mapping_call(std::uint64_t site, Range code) {
  for (std::uint64_t back = 1; back <= kMaxSetUpLength; ++back) {
    const std::uint64_t address = site - back * sizeof(Instruction);
    if (!code.contains(address)) break;
    const Instruction instruction = instruction_at(address);
    if ((instruction & 0x7FE0001F) == 0x52800008) return is_mapping_call(instruction >> 5 & 0xFFFF);
    const bool is_unconditional_branch = (instruction & 0x7C000000) == 0x14000000;
    const bool is_return = (instruction & 0xFE000000) == 0xD6000000;
    if (instruction == kSvc || is_unconditional_branch || is_return) break;
  }
  return false;
}

}  // namespace

long SystemCall::make() const {
  register long x8 asm("x8") = number;
  register std::uint64_t x0 asm("x0") = arguments[0];
  register std::uint64_t x1 asm("x1") = arguments[1];
  register std::uint64_t x2 asm("x2") = arguments[2];
  register std::uint64_t x3 asm("x3") = arguments[3];
  register std::uint64_t x4 asm("x4") = arguments[4];
  register std::uint64_t x5 asm("x5") = arguments[5];
  asm volatile("svc 0"
               : "+r"(x0)
               : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
               : "memory");
  return static_cast<long>(x0);
}

std::uint64_t jump_reach() { return std::uint64_t{1} << 27; }

std::optional<std::uint64_t> find_call_site(Range code) {
  const std::uint64_t first = (code.start + sizeof(Instruction) - 1) & ~(sizeof(Instruction) - 1);
  for (std::uint64_t site = first; site + sizeof(Instruction) <= code.end;
       site += sizeof(Instruction)) {
    if (instruction_at(site) == kSvc && makes_mapping_call(site, code)) return site;
  }
  return std::nullopt;
}

void divert_call_site(std::uint64_t site, std::uint64_t thunk) {
  {
    const WritableCode code{thunk, sizeof(Thunk)};
    if (!code.is_writable()) return;
    *reinterpret_cast<Thunk*>(thunk) = {
        .resume = branch(thunk + offsetof(Thunk, resume), site + sizeof(Instruction))};
  }
  const WritableCode code{site, sizeof(Instruction)};
  if (code.is_writable()) std::atomic_ref{instruction_at(site)}.store(branch(site, thunk));
}

}  // namespace ibemu::pinning

#endif
