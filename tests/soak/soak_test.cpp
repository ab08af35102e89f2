// Checked traffic goes on for $IBEMU_SOAK_SECONDS, while processes, faults, captures and bypasses
// come and go. No byte may be wrong, and those who stay may not grow.
#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>
#include <random>

#include "ipc/control/control_client.h"
#include "ipc/control/messages/devices.h"
#include "os/clock.h"
#include "tests/bypass/stream.h"
#include "tests/soak/footprint.h"

namespace ibemu::test {
namespace {

constexpr std::uint64_t kMessagesInRound = 300;
constexpr std::uint8_t kAckTimeout = 16;
constexpr std::size_t kLeastCycles = 4;
#ifdef __SANITIZE_ADDRESS__
constexpr long kToleratedKib = 1 << 20;  // It keeps what has been freed, and finds leaks itself.
#else
constexpr long kToleratedKib = 1024;
#endif

/// A process on a node, which is killed wherever it has got to.
class Child {
 public:
  Child(const char* node, const std::function<void()>& work) : pid_(os::checked(fork(), "fork")) {
    if (pid_ != 0) return;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setenv(ipc::kNodeVariable, node, /*overwrite=*/1);
    [&]() noexcept { work(); }();
    _exit(EXIT_SUCCESS);
  }
  Child(const Child&) = delete;
  ~Child() {
    int status = 0;
    kill(pid_, SIGKILL);
    waitpid(pid_, &status, 0);
    EXPECT_TRUE(status == 0 || status == SIGKILL) << "a child has failed with status " << status;
  }

 private:
  pid_t pid_;
};

template <typename T>
void tell(const os::FileDescriptor& socket, const T& value) {
  must(write(socket.get(), &value, sizeof value) == sizeof value ? 0 : EIO);
}

template <typename T>
T hear(const os::FileDescriptor& socket) {
  T value{};
  must(read(socket.get(), &value, sizeof value) == sizeof value ? 0 : EIO);
  return value;
}

/// The streams between the leaves are reliable, and bear the faults. The unreliable ones stay on a
/// leaf, where they show any packet that is lost or overtaken.
class Soak : public testing::Test {
 protected:
  /// A round for each kind of trouble.
  void run_cycle() {
    run_round();
    for (const char* kind : {"drop", "corrupt", "duplicate", "reorder"}) {
      run_round_with_fault(kind, "node5:1", {{"rate", "0.2%"}});
    }
    run_round_with_fault("link-down", random_() % 2 != 0 ? "leaf1:5" : "leaf1:6");
    run_round_with_fault("completion-delay", "node1", {{"delay", "1ms"}});
    run_round_with_capture();
    run_round_with_stopped_receiver();
    run_round_with("ibnetdiscover");
    run_round_with("rping -s -a 0.0.0.0");
  }

  /// With bypasses off, and only those who stay attached.
  void take_readings() {
    control_.add_fault("link-down", "node8:1", {{"after", "3600s"}});
    await([&] {
      return control_.bypass_status()["memory"] == 0 &&
             control_.call("queue_pairs")["processes"].size() == 2 * steady_.size() + 1;
    });
    // The processes let go of their bypasses when they next look at their rings.
    for (const Stream& stream : steady_) stream.deliver(10);
    readings_["daemon"].push_back(Footprint::of(control_.call("status")["fabric"]["pid"]));
    readings_["resident"].push_back(Footprint::of(getpid()));
    for (const Stream& stream : steady_) {
      const std::string name = &stream == steady_.data() ? "RC" : "UC";
      readings_[name + " sender"].push_back(Footprint::of(stream.pid(Stream::kSender)));
      readings_[name + " receiver"].push_back(Footprint::of(stream.pid(Stream::kReceiver)));
    }
    control_.call("fault_clear");
  }

  /// The rule: the floor of the last quarter may not be above that of the second.
  void expect_flat() const {
    std::printf("%-12s %19s %12s %16s\n", "", "private KiB", "descriptors", "shared mappings");
    for (const auto& [name, all] : readings_) {
      const std::size_t quarter = all.size() / 4;
      const Footprint early = Footprint::floor_of(std::span{all}.subspan(quarter, quarter));
      const Footprint late = Footprint::floor_of(std::span{all}.last(quarter));
      std::printf("%-12s %9ld -> %6ld %6ld -> %2ld %10ld -> %2ld\n", name.c_str(),
                  early.private_kib, late.private_kib, early.descriptors, late.descriptors,
                  early.shared_mappings, late.shared_mappings);
      EXPECT_LE(late.private_kib, early.private_kib + kToleratedKib) << name;
      EXPECT_LE(late.descriptors, early.descriptors) << name;
      EXPECT_LE(late.shared_mappings, early.shared_mappings) << name;
    }
  }

  void expect_all_has_happened() {
    const std::uint64_t bypasses = control_.bypass_status()["lanes_opened"];
    std::printf("%ju rounds, %ju bypasses, %ju firings of faults, %ju checked messages\n", rounds_,
                bypasses, firings_, messages_);
    EXPECT_GT(bypasses, 0U);
    EXPECT_GT(firings_, 0U);
    EXPECT_EQ(control_.call("status")["warnings"], ipc::Json::array());
  }

 private:
  /// The steady streams move on, a passing one loses an end in mid-flight, and a visitor is served.
  /// `midway` is called while all of them are under way.
  void run_round(const std::function<void()>& midway = [] {}) {
    const bool is_reliable = random_() % 2 != 0;
    Stream passing{is_reliable ? IBV_QPT_RC : IBV_QPT_UC, is_reliable ? "node2" : "node7", "node6",
                   kMessagesInRound, kAckTimeout};
    for (const Stream& stream : steady_) stream.board().limit += kMessagesInRound;
    midway();
    const std::uint64_t fatal_message = random_() % kMessagesInRound;
    await([&] { return passing.board().received >= fatal_message; });
    passing.board().limit = Stream::kEndless;
    const auto victim = static_cast<Stream::Side>(random_() % 2);
    passing.kill(victim);
    messages_ += passing.board().received;
    // A sender whose receiver has gone is right to fail, in time.
    EXPECT_EQ(victim == Stream::kSender ? passing.board().wrong : passing.board().damaged, 0U);
    passing.kill(Stream::kSender);

    serve_visitor();
    for (const Stream& stream : steady_) {
      stream.deliver(0);
      EXPECT_EQ(stream.board().wrong, 0U);
      messages_ += kMessagesInRound;
    }
    ++rounds_;
  }

  /// This process stays too, and meets a new one in each round.
  void serve_visitor() {
    const auto [ours, theirs] = os::socket_pair(SOCK_SEQPACKET);
    resident_.qp = resident_.create_qp();
    const Child visitor{"node8", [&, home = resident_.address(), &socket = theirs] {
                          const Peer peer{"ibemu0"};
                          peer.connect(home);
                          tell(socket, std::pair{peer.address(), peer.remote()});
                          pause();
                        }};
    const auto [address, memory] = hear<std::pair<Address, Remote>>(ours);
    resident_.connect(address, [](ibv_qp_attr& qp) { qp.timeout = kAckTimeout; });
    for (int count = 0; count < 4; ++count) write_and_read_back(memory);
  }

  void write_and_read_back(Remote memory) {
    constexpr std::uint32_t kHalf = Peer::kMemory / 2;
    const std::uint32_t size = 1 + random_() % kHalf;
    std::generate_n(resident_.memory.begin(), size, std::ref(random_));
    must(resident_.post(IBV_WR_RDMA_WRITE, resident_.sge(0, size), memory));
    must(resident_.post(IBV_WR_RDMA_READ, resident_.sge(kHalf, size), memory));
    for (int count = 0; count < 2; ++count) ASSERT_EQ(resident_.status(), IBV_WC_SUCCESS);
    EXPECT_EQ(std::memcmp(resident_.memory.data(), &resident_.memory[kHalf], size), 0);
    messages_ += 2;
  }

  void run_round_with_fault(const char* kind, const char* target,
                            const ipc::Json& options = ipc::Json::object()) {
    run_round([&] { control_.add_fault(kind, target, options); });
    firings_ += control_.call("fault_list")["faults"][0]["fired"].get<std::uint64_t>();
    control_.call("fault_clear");
  }

  void run_round_with_capture() {
    std::optional<Child> reader;
    run_round([&] {
      const auto stream = ipc::ControlClient{ipc::FabricDirectory{}}.fetch(ipc::CaptureRequest{});
      reader.emplace("node1", [&] {
        std::array<char, 65536> ignored;
        while (read(stream.get(), ignored.data(), ignored.size()) > 0) continue;
      });
    });
  }

  void run_round_with_stopped_receiver() {
    const Stream& stream = steady_[1];
    run_round([&] {
      stream.stop(Stream::kReceiver);
      stream.send(kMessagesInRound);
      kill(stream.pid(Stream::kReceiver), SIGCONT);
    });
  }

  /// For the device files of stock programs.
  void run_round_with(const std::string& command) {
    // Where ibemu is built for a sanitizer, they must load its runtime first. They also leak.
    const std::string script = R"(export PATH=$PATH:/usr/sbin
                                  export LD_PRELOAD="$IBEMU_SANITIZER_RUNTIME $LD_PRELOAD"
                                  export ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0
                                  exec >/dev/null )" +
                               command;
    const Child program{"node7", [&] { execl("/bin/sh", "sh", "-c", script.c_str(), nullptr); }};
    run_round();
  }

  std::array<Stream, 2> steady_{Stream{IBV_QPT_RC, "node1", "node5", 0, kAckTimeout},
                                Stream{IBV_QPT_UC, "node3", "node4", 0}};
  Control control_;
  Peer resident_{"ibemu0"};
  std::minstd_rand random_{std::random_device{}()};
  std::map<std::string, std::vector<Footprint>> readings_;
  std::uint64_t rounds_ = 0;
  std::uint64_t firings_ = 0;
  std::uint64_t messages_ = 0;
};

TEST_F(Soak, NoByteIsWrongAndNobodyGrows) {
  const std::string seconds{ipc::environment("IBEMU_SOAK_SECONDS")};
  const Instant end = os::now() + std::chrono::seconds{seconds.empty() ? 0 : std::stol(seconds)};
  for (std::size_t cycles = 0; cycles < kLeastCycles || os::now() < end; ++cycles) {
    run_cycle();
    take_readings();
    ASSERT_FALSE(HasFailure());
  }
  expect_all_has_happened();
  expect_flat();
}

}  // namespace
}  // namespace ibemu::test
