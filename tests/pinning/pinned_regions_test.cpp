// A region keeps its pages, whatever the program does to its mappings.
#include <fcntl.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <linux/userfaultfd.h>
#include <sys/ioctl.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include <atomic>
#include <string>
#include <thread>

#include "os/shared_memory.h"
#include "tests/pinning/pages.h"
#include "tests/verbs/peer.h"

namespace ibemu::test {
namespace {

using testing::Each;

constexpr char kWritten = 'w';
constexpr int kNoUserfaultfd = 77;
/// Each access spans this many bytes, in two packets.
constexpr std::uint32_t kAccessSize = 2 * kMtu;

/// The parameter is a number of pages, since a few are kept by copying and many by moving.
class PinnedRegions : public testing::TestWithParam<std::size_t>, protected Pair {
 protected:
  PinnedRegions() { connect(); }

  Owned<ibv_mr> pin(void* start, std::size_t length = 0, int access = kAllAccess) const {
    return own(ibv_reg_mr(b.pd.get(), start, length != 0 ? length : size, access));
  }

  /// What the peer reads at an offset into the region.
  std::string peer_reads(const Owned<ibv_mr>& mr, std::size_t offset = 0) {
    transfer(IBV_WR_RDMA_READ, {address_of(mr->addr) + offset, mr->rkey});
    return {a.memory.begin(), a.memory.begin() + kAccessSize};
  }
  void peer_writes(const Owned<ibv_mr>& mr, std::size_t offset = 0) {
    std::ranges::fill(a.memory, kWritten);
    transfer(IBV_WR_RDMA_WRITE, {address_of(mr->addr) + offset, mr->rkey});
  }
  void transfer(ibv_wr_opcode opcode, Remote target, std::uint32_t length = kAccessSize) {
    must(a.post(opcode, a.sge(0, length), target));
    EXPECT_EQ(a.status(), IBV_WC_SUCCESS);
  }

  /// Checks both ends of the region, after new memory has been mapped at its addresses.
  void expect_old_pages(const Owned<ibv_mr>& mr) {
    const std::string_view fresh{map_filled(size, kNew, mr->addr), size};
    for (const std::size_t offset : {std::size_t{0}, size - kAccessSize}) {
      EXPECT_THAT(peer_reads(mr, offset), Each(kOld));
      peer_writes(mr, offset);
      EXPECT_THAT(peer_reads(mr, offset), Each(kWritten));
    }
    EXPECT_EQ(fresh.find_first_not_of(kNew), std::string_view::npos);
  }
  /// Checks that the program, at `mapped_at`, and the adapter share the region's first page.
  void expect_same_pages(const Owned<ibv_mr>& mr, char* mapped_at) {
    std::memset(mapped_at, kNew, kAccessSize);
    EXPECT_THAT(peer_reads(mr), Each(kNew));
    peer_writes(mr);
    EXPECT_THAT(std::string(mapped_at, kAccessSize), Each(kWritten));
  }

  char* map_file(int sharing, char fill = kOld) const {
    return map_filled(size, fill, nullptr, sharing, file.get());
  }
  char* attach_segment(char fill, void* at) const {
    const int id = shmget(IPC_PRIVATE, size, 0600);
    void* segment = shmat(id, at, SHM_REMAP);
    must(shmctl(id, IPC_RMID, nullptr));
    return static_cast<char*>(std::memset(segment, fill, size));
  }

  const std::size_t size = GetParam() * kPageSize;
  const os::FileDescriptor file = os::create_shared_memory("pages", size);
  char* const pages = map_filled(size, kOld);
};

INSTANTIATE_TEST_SUITE_P(Pages, PinnedRegions, testing::Values(4, 1024),
                         testing::PrintToStringParamName());

TEST_P(PinnedRegions, SurviveMunmap) {
  const auto mr = pin(pages);
  must(munmap(pages, size));
  EXPECT_FALSE(is_mapped(address_of(pages)));
  EXPECT_THAT(peer_reads(mr), Each(kOld));
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, SurviveMunmapThroughSyscall) {
  const auto mr = pin(pages);
  EXPECT_EQ(syscall(SYS_munmap, pages, size), 0);
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, SurviveMmapOverThem) { expect_old_pages(pin(pages)); }

TEST_P(PinnedRegions, SurviveShmatOverThem) {
  const auto mr = pin(pages);
  attach_segment(kNew, pages);
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, SurviveShmdt) {
  char* segment = attach_segment(kOld, pages);
  const auto mr = pin(segment);
  must(madvise(segment + kPageSize, kPageSize, MADV_RANDOM));  // This splits the mapping in three.
  must(shmdt(segment));
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, SurviveMadviseDontneed) {
  for (char* memory : {pages, map_file(MAP_PRIVATE)}) {
    const auto mr = pin(memory);
    must(madvise(memory, size, MADV_DONTNEED));
    EXPECT_EQ(memory[0], 0);
    expect_old_pages(mr);
  }
}

TEST_P(PinnedRegions, SurviveMadviseDontneedAcrossAHole) {
  char* longer = map_filled(size + kPageSize, kOld);
  const auto mr = pin(longer + kPageSize);
  must(munmap(longer, kPageSize));
  EXPECT_EQ(madvise(longer, size + kPageSize, MADV_DONTNEED), -1);
  EXPECT_EQ(longer[kPageSize], 0);
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, SurviveMadviseRemove) {
  char* shared = map_file(MAP_SHARED);
  const auto mr = pin(shared);
  must(madvise(shared, size, MADV_REMOVE));
  peer_writes(mr, kPageSize);
  EXPECT_EQ(shared[kPageSize], 0);
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, SurviveAShrinkingBreak) {
  auto* start = static_cast<char*>(sbrk(static_cast<std::intptr_t>(size + kPageSize)));
  char* heap = start + -address_of(start) % kPageSize;
  std::memset(heap, kOld, size);
  const auto mr = pin(heap);
  ASSERT_EQ(sbrk(0), start + size + kPageSize) << "malloc() has moved the break";
  must(brk(start));
  EXPECT_THAT(peer_reads(mr, size - kAccessSize), Each(kOld));
}

TEST_P(PinnedRegions, SurviveMremapOverThem) {
  const auto mr = pin(pages);
  ASSERT_EQ(mremap(map_filled(size, kNew), size, size, MREMAP_MAYMOVE | MREMAP_FIXED, pages),
            pages);
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, SurviveAShrinkingMremap) {
  const auto mr = pin(pages);
  ASSERT_EQ(mremap(pages, size, kPageSize, 0), pages);
  EXPECT_THAT(peer_reads(mr, size - kAccessSize), Each(kOld));
  expect_same_pages(mr, pages);
}

TEST_P(PinnedRegions, FollowTheirPagesWhenMremapMovesThem) {
  const auto mr = pin(pages);
  char* target = map_filled(2 * size, 0);
  ASSERT_EQ(mremap(pages, size, 2 * size, MREMAP_MAYMOVE | MREMAP_FIXED, target), target);
  expect_same_pages(mr, target);
  std::memset(target, kOld, size);
  must(munmap(target, 2 * size));
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, StayWithTheProgramWhereTheKernelDropsNothing) {
  char* shared = map_file(MAP_SHARED);
  const auto shared_mr = pin(shared);
  must(madvise(shared, size, MADV_DONTNEED));
  expect_same_pages(shared_mr, shared);

  const auto mr = pin(pages);
  must(madvise(pages, size, MADV_FREE));
  must(madvise(pages, size, MADV_PAGEOUT));
  EXPECT_THAT(peer_reads(mr), Each(kOld));
  expect_same_pages(mr, pages);
}

TEST_P(PinnedRegions, AreUnchangedByCallsThatFail) {
  const auto mr = pin(pages);
  EXPECT_EQ(munmap(pages + 1, size), -1);
  EXPECT_EQ(mmap(pages, size, kReadWrite, MAP_SHARED | MAP_FIXED, -1, 0), MAP_FAILED);
  EXPECT_EQ(errno, EBADF);
  EXPECT_EQ(mremap(pages, size, kPageSize, MREMAP_FIXED, nullptr), MAP_FAILED);
  EXPECT_EQ(madvise(pages, size, MADV_REMOVE), -1);
  EXPECT_EQ(shmdt(pages), -1);
  // Sanitizers make mlock() do nothing.
  ASSERT_EQ(syscall(SYS_mlock, pages, kPageSize), 0);
  EXPECT_EQ(madvise(pages, size, MADV_DONTNEED), -1);
  ASSERT_EQ(syscall(SYS_munlock, pages, size), 0);

  EXPECT_EQ(std::string_view(pages, size).find_first_not_of(kOld), std::string_view::npos);
  expect_same_pages(mr, pages);
}

TEST_P(PinnedRegions, LoseOnlyThePartThatIsUnmapped) {
  const auto mr = pin(pages);
  map_filled(size - 2 * kPageSize, kNew, pages + kPageSize);
  peer_writes(mr, kPageSize - 100);
  EXPECT_EQ(std::string(pages + kPageSize - 1, 2), std::string({kWritten, kNew}));
  EXPECT_THAT(peer_reads(mr, kPageSize - 100), Each(kWritten));
  EXPECT_THAT(peer_reads(mr, size - kPageSize - 100), Each(kOld));
}

TEST_P(PinnedRegions, ShareTheirOldPagesAcrossDevicesButNotWithLaterRegions) {
  auto mr = pin(pages);
  const auto overlapping = own(ibv_reg_mr(a.pd.get(), pages + kPageSize, kPageSize, kAllAccess));
  map_filled(size, kNew, pages);
  const auto later = pin(pages);
  peer_writes(mr, kPageSize);
  mr.reset();

  EXPECT_THAT(peer_reads(later, kPageSize), Each(kNew));
  const ibv_sge source{address_of(overlapping->addr), 8, overlapping->lkey};
  must(a.post(IBV_WR_RDMA_WRITE, source, {address_of(pages), later->rkey}));
  EXPECT_EQ(a.status(), IBV_WC_SUCCESS);
  EXPECT_EQ(pages[0], kWritten);
}

TEST_P(PinnedRegions, StillShareAFilesPagesWithItsOtherMappings) {
  char* other = map_file(MAP_SHARED);
  const auto mr = pin(map_file(MAP_SHARED));
  must(munmap(mr->addr, size));
  expect_same_pages(mr, other);
}

TEST_P(PinnedRegions, CanSpanMappingsOfSeveralKinds) {
  map_filled(kPageSize, kOld, pages + kPageSize, MAP_SHARED, file.get());
  const auto mr = pin(pages);
  must(munmap(pages, size));
  EXPECT_THAT(peer_reads(mr, 2 * kPageSize - 100), Each(kOld));
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, OpenTheirOldPagesThroughAWindow) {
  const auto mr = pin(pages, size, kAllAccess | IBV_ACCESS_MW_BIND);
  const auto window = own(ibv_alloc_mw(b.pd.get(), IBV_MW_TYPE_1));
  ibv_mw_bind request{.send_flags = IBV_SEND_SIGNALED,
                      .bind_info = {mr.get(), address_of(pages), size, IBV_ACCESS_REMOTE_READ}};
  must(ibv_bind_mw(b.qp.get(), window.get(), &request));
  ASSERT_EQ(b.status(), IBV_WC_SUCCESS);
  map_filled(size, kNew, pages);
  transfer(IBV_WR_RDMA_READ, {address_of(pages), window->rkey});
  EXPECT_EQ(a.memory[0], kOld);
}

TEST_P(PinnedRegions, TakeAtomicsOnTheirOldPages) {
  const auto mr = pin(pages);
  map_filled(size, kNew, pages);
  transfer(IBV_WR_ATOMIC_FETCH_AND_ADD, {address_of(pages), mr->rkey}, 8);
  EXPECT_EQ(peer_reads(mr)[0], kOld + 1);
  EXPECT_EQ(pages[0], kNew);
}

TEST_P(PinnedRegions, KeepTheirPagesWhenOnlyTheirRightsAreRegisteredAgain) {
  const auto mr = pin(pages, size, IBV_ACCESS_LOCAL_WRITE);
  map_filled(size, kNew, pages);
  must(ibv_rereg_mr(mr.get(), IBV_REREG_MR_CHANGE_ACCESS, nullptr, nullptr, 0, kAllAccess));
  EXPECT_THAT(peer_reads(mr), Each(kOld));
  must(ibv_rereg_mr(mr.get(), IBV_REREG_MR_CHANGE_TRANSLATION, nullptr, pages, size, 0));
  expect_same_pages(mr, pages);
}

TEST_P(PinnedRegions, IgnoreMprotect) {
  for (const int protection : {PROT_READ, PROT_NONE}) {
    for (char* memory : {map_filled(size, kOld), map_file(MAP_SHARED)}) {
      const auto mr = pin(memory);
      must(mprotect(memory, size, protection));
      EXPECT_THAT(peer_reads(mr), Each(kOld));
      peer_writes(mr, kPageSize - 100);
      transfer(IBV_WR_ATOMIC_FETCH_AND_ADD, {address_of(memory), mr->rkey}, 8);
      must(mprotect(memory, size, kReadWrite));
      EXPECT_EQ(memory[0], kOld + 1);
      EXPECT_THAT(std::string(memory + kPageSize - 100, kAccessSize), Each(kWritten));

      std::memset(memory, kOld, size);
      must(mprotect(memory, size, protection));
      must(munmap(memory, size));
      expect_old_pages(mr);
    }
  }
}

TEST_P(PinnedRegions, KeepTheirPagesOnBothSidesOfAFork) {
  auto mr = pin(pages);
  map_filled(kPageSize, kNew, pages);
  const pid_t child = fork();
  if (child == 0) {
    a.qp = a.create_qp();
    b.qp = b.create_qp();
    connect();
    expect_old_pages(mr);
    mr.reset();
    _exit(HasFailure() ? 1 : 0);
  }
  EXPECT_EQ(exit_status_of(child), 0);
  expect_old_pages(mr);
}

TEST_P(PinnedRegions, LoseNoWriteWhileAnotherThreadUnmapsThem) {
  for (int round = 0; round < 50; ++round) {
    char* memory = map_filled(size, 0);
    const auto mr = pin(memory);
    std::atomic<int> writes = 0;
    std::jthread unmapper{[&] {
      while (writes < 2) std::this_thread::yield();
      must(munmap(memory, size));
    }};
    for (std::size_t page = 0; page < 4; ++page, ++writes) peer_writes(mr, page * kPageSize);
    unmapper.join();
    for (std::size_t page = 0; page < 4; ++page)
      ASSERT_EQ(peer_reads(mr, page * kPageSize), std::string(kAccessSize, kWritten));
  }
}

// Some registration caches learn of unmapped memory in this way.
TEST_P(PinnedRegions, CanBeDeregisteredByAThreadThatReadsAUserfaultfd) {
  // A process that has had a userfaultfd keeps pages in another way, so this one is a child.
  if (const pid_t child = fork(); child != 0) {
    const int status = exit_status_of(child);
    if (status == kNoUserfaultfd) GTEST_SKIP() << "userfaultfd is forbidden here";
    EXPECT_EQ(status, 0);
    return;
  }
  const auto monitor = static_cast<int>(syscall(SYS_userfaultfd, UFFD_USER_MODE_ONLY));
  if (monitor < 0) _exit(kNoUserfaultfd);
  uffdio_api api{.api = UFFD_API, .features = UFFD_FEATURE_EVENT_REMAP | UFFD_FEATURE_EVENT_UNMAP};
  uffdio_register watched{{address_of(pages), size}, UFFDIO_REGISTER_MODE_MISSING};
  must(ioctl(monitor, UFFDIO_API, &api) | ioctl(monitor, UFFDIO_REGISTER, &watched));
  auto mr = pin(pages);
  std::jthread cache{[&] {
    // The call below waits for two events: that the pages have moved, and that their old range has
    // gone.
    for (uffd_msg message{}; read(monitor, &message, sizeof message) > 0;) {
      mr.reset();
      if (message.event == UFFD_EVENT_UNMAP && message.arg.remove.end == address_of(pages) + size)
        return;
    }
  }};
  char* target = map_filled(size, kNew);
  const bool has_moved = mremap(pages, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, target) == target;
  cache.join();
  _exit(has_moved && !mr && target[0] == kOld ? 0 : 1);
}

TEST_P(PinnedRegions, AreNotWhatOnDemandRegionsAre) {
  const auto pinned = pin(pages);
  const auto on_demand = pin(pages, size, kAllAccess | IBV_ACCESS_ON_DEMAND);
  map_filled(size, kNew, pages);
  expect_same_pages(on_demand, pages);
}

}  // namespace
}  // namespace ibemu::test
