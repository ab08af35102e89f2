// On x86-64 the call site is the `mov $NUMBER, %eax` before a `syscall`. It is as long as a jump.
#include <array>
#include <cstddef>
#include <cstring>

#include "provider/pinning/call_sites.h"
#include "provider/pinning/mapping_calls.h"
#include "provider/pinning/writable_code.h"

// A thunk jumps here with the call's number in %rax and the address at which to resume in %rcx.
// Like `syscall`, this changes only %rax, %rcx and %r11, and spares the 128 bytes below the stack.
extern "C" [[gnu::visibility("hidden")]] void ibemu_diverted_call();
asm(R"(
  .pushsection .text
  .type ibemu_diverted_call, @function
ibemu_diverted_call:
  .cfi_startproc
  .cfi_def_cfa %rsp, 0
  .cfi_register %rip, %rcx
  endbr64
  lea -128(%rsp), %rsp
  .cfi_adjust_cfa_offset 128
  push %rcx
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rip, 0
  pushfq
  .cfi_adjust_cfa_offset 8
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rbp, 0
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp field, r9, r8, r10, rdx, rsi, rdi, rax
    push %\field
  .endr
  mov %rsp, %rdi
  sub $512, %rsp
  and $-16, %rsp
  fxsave64 (%rsp)
  call ibemu_handle_mapping_call
  fxrstor64 (%rsp)
  lea -48(%rbp), %rsp
  .irp field, rdi, rsi, rdx, r10, r8, r9, rbp
    pop %\field
  .endr
  .cfi_def_cfa %rsp, 144
  .cfi_restore %rbp
  popfq
  .cfi_adjust_cfa_offset -8
  pop %rcx
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %rcx
  lea 128(%rsp), %rsp
  .cfi_adjust_cfa_offset -128
  jmp *%rcx
  .cfi_endproc
  .size ibemu_diverted_call, . - ibemu_diverted_call
  .popsection
)");

namespace ibemu::pinning {
namespace {

constexpr std::uint8_t kMoveToEax = 0xB8;
constexpr std::uint16_t kSyscall = 0x050F;
constexpr std::uint16_t kJumpBackToSite = 0xF9EB;
constexpr std::uint64_t kCacheLineSize = 64;

struct [[gnu::packed, gnu::may_alias]] Site {
  std::uint8_t opcode;
  std::uint32_t number;
  std::uint16_t next_instruction;
};

struct [[gnu::packed]] Jump {
  std::uint8_t opcode = 0xE9;
  std::uint32_t distance = 0;
};

struct [[gnu::packed]] Thunk {
  std::uint8_t move_to_eax = kMoveToEax;
  std::uint32_t number = 0;
  std::array<std::uint8_t, 3> load_address_to_rcx{0x48, 0x8D, 0x0D};
  std::uint32_t distance_to_resume = 0;
  std::array<std::uint8_t, 2> move_to_r11{0x49, 0xBB};
  void (*target)() = ibemu_diverted_call;
  std::array<std::uint8_t, 3> jump_to_r11{0x41, 0xFF, 0xE3};
};
static_assert(sizeof(Thunk) <= kThunkSize);

/// Valgrind would go on running its translation of the old code. This is its request
/// DISCARD_TRANSLATIONS, which on a real CPU does nothing.
void tell_valgrind(std::uint64_t address, std::uint64_t size) {
  const std::array<std::uint64_t, 6> request{0x1002, address, size};
  std::uint64_t result = 0;
  asm volatile("rol $3, %%rdi; rol $13, %%rdi; rol $61, %%rdi; rol $51, %%rdi; xchg %%rbx, %%rbx"
               : "+d"(result)
               : "a"(request.data())
               : "cc", "memory");
}

/// Changes code with a single store, which other cores see whole if it is within a cache line.
template <typename Word>
void store_code(std::uint64_t address, Word word) {
  const WritableCode code{address, sizeof word};
  if (!code.is_writable()) return;
  asm volatile("mov %1, (%0)" : : "r"(address), "r"(word) : "memory");
  tell_valgrind(address, sizeof word);
}

void write_jump(std::uint64_t site, const Jump& jump) {
  const std::uint64_t line_end = site - site % kCacheLineSize + kCacheLineSize;
  if (site + sizeof jump <= line_end) {
    const std::uint64_t address = std::min(site, line_end - sizeof(std::uint64_t));
    std::uint64_t word = 0;
    std::memcpy(&word, reinterpret_cast<const void*>(address), sizeof word);
    std::memcpy(reinterpret_cast<char*>(&word) + (site - address), &jump, sizeof jump);
    store_code(address, word);
    return;
  }
  // The site spans two cache lines. Its `syscall`, which the thunk skips, becomes a jump back to
  // it. Threads then go round without using the operand until the opcode makes that a distance.
  store_code(site + offsetof(Site, next_instruction), kJumpBackToSite);
  store_code(site + offsetof(Jump, distance), jump.distance);
  store_code(site, jump.opcode);
}

}  // namespace

long SystemCall::make() const {
  register std::uint64_t fourth asm("r10") = arguments[3];
  register std::uint64_t fifth asm("r8") = arguments[4];
  register std::uint64_t sixth asm("r9") = arguments[5];
  long result = number;
  asm volatile("syscall"
               : "+a"(result)
               : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth), "r"(fifth),
                 "r"(sixth)
               : "rcx", "r11", "memory");
  return result;
}

std::uint64_t jump_reach() { return std::uint64_t{1} << 31; }

std::optional<std::uint64_t> find_call_site(Range code) {
  for (std::uint64_t address = code.start; address + sizeof(Site) <= code.end; ++address) {
    const Site& site = *reinterpret_cast<const Site*>(address);
    if (site.next_instruction == kSyscall && site.opcode == kMoveToEax &&
        is_mapping_call(site.number)) {
      return address;
    }
  }
  return std::nullopt;
}

void divert_call_site(std::uint64_t site, std::uint64_t thunk) {
  // A distance counts from the end of its instruction.
  const auto distance = [](std::uint64_t from, std::uint64_t to) {
    return static_cast<std::uint32_t>(to - from);
  };
  {
    const WritableCode code{thunk, sizeof(Thunk)};
    if (!code.is_writable()) return;
    *reinterpret_cast<Thunk*>(thunk) = {
        .number = reinterpret_cast<const Site*>(site)->number,
        .distance_to_resume = distance(thunk + offsetof(Thunk, move_to_r11), site + sizeof(Site))};
  }
  write_jump(site, {.distance = distance(site + sizeof(Jump), thunk)});
}

}  // namespace ibemu::pinning
