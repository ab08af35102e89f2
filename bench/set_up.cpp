// Times the making of many connected QPs, or of many memory regions. Run it under `ibemu run`.
// Usage: set_up qps|failed-qps|regions COUNT GATE_BEFORE GATE_AFTER
//
// With failed-qps, each QP leaves an event and a completion unread, and as many again are
// destroyed. It prints a line of JSON at each gate: the count at the first, and the seconds at the
// second.
#include "bench/program.h"
#include "tests/verbs/peer.h"

namespace ibemu::bench {
namespace {

using test::Owned;

void measure(unsigned count, const char* gate_before, const char* gate_after, const auto& make) {
  std::vector<decltype(make())> objects(count);
  std::printf("{\"count\": %u}\n", count);
  pass_gate(gate_before);
  const double start = seconds_now();
  for (auto& object : objects) object = make();
  std::printf("{\"seconds\": %.6f}\n", seconds_now() - start);
  pass_gate(gate_after);
}

void run(std::string_view kind, unsigned count, const char* gate_before, const char* gate_after) {
  require(kind == "qps" || kind == "failed-qps" || kind == "regions",
          "it makes qps, failed-qps or regions");
  test::Peer adapter{"ibemu0", {.cqe = static_cast<int>(count) + 1, .srq = true}};
  const auto region = [&] { return adapter.register_memory(test::kAllAccess); };
  const auto connected_qp = [&, lid = adapter.lid()] {
    Owned<ibv_qp> qp = adapter.create_qp();
    test::bring_up(qp.get(), test::attributes_towards({lid, qp->qp_num}));
    return qp;
  };
  const auto failed_qp = [&] {
    adapter.qp = adapter.create_qp({.srq = true});
    adapter.connect(adapter.address());
    test::must(adapter.move_to(IBV_QPS_ERR));
    test::must(adapter.post(IBV_WR_SEND, adapter.sge(0, 8)));
    return std::move(adapter.qp);
  };
  if (kind == "qps") {
    measure(count, gate_before, gate_after, connected_qp);
  } else if (kind == "failed-qps") {
    measure(count, gate_before, gate_after, [&] {
      failed_qp().reset();
      return failed_qp();
    });
  } else {
    measure(count, gate_before, gate_after, region);
  }
}

}  // namespace
}  // namespace ibemu::bench

int main(int argc, char** argv) try {
  using namespace ibemu::bench;
  require(argc == 5, "usage: set_up qps|failed-qps|regions COUNT GATE_BEFORE GATE_AFTER");
  run(argv[1], number(argv[2]), argv[3], argv[4]);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "set_up: %s\n", failure.what());
  return 1;
}
